import { expect } from 'chai';
import { eventually } from '../eventually.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { startRedis } from './redis.ts';

const slots = 16_384;

/** Three primaries, each a redis-server with a third of the slots. */
export async function startRedisCluster() {
  const nodes = [];
  async function addNode(...range) {
    const [busPort] = await freePorts(1);
    const flags = ['--cluster-port', String(busPort), '--repl-diskless-sync-delay', '0'];
    const node = await startRedis(['--cluster-enabled', 'yes', ...flags]);
    if (range.length > 0) await node.send('CLUSTER', 'ADDSLOTSRANGE', ...range.map(String));
    // Far apart: moving a slot raises an epoch, and a replica that takes over needs the highest.
    await node.send('CLUSTER', 'SET-CONFIG-EPOCH', String(100 * (nodes.length + 1)));
    for (const other of nodes)
      await other.send('CLUSTER', 'MEET', '127.0.0.1', String(node.port), String(busPort));
    nodes.push({ ...node, id: String(await node.send('CLUSTER', 'MYID')) });
    return nodes.at(-1);
  }
  for (let index = 0; index < 3; index++)
    await addNode(Math.ceil((index * slots) / 3), Math.ceil(((index + 1) * slots) / 3) - 1);
  for (const node of nodes) {
    const info = async () => String(await node.send('CLUSTER', 'INFO'));
    await eventually(async () => expect(await info()).to.include('cluster_state:ok'), { timeoutMs: 60_000 });
  }

  async function ownerOf(key) {
    const moved = await nodes[0].send('EXISTS', key).then(() => '', String);
    return nodes.find(({ port }) => moved.endsWith(`:${port}`)) ?? nodes[0];
  }
  /** For a command whose first argument is its key. */
  const send = async (name, key, ...rest) => (await ownerOf(key)).send(name, key, ...rest);

  /** The connector is given a node that does not have the list. */
  async function queues(name) {
    const owner = await ownerOf(name);
    const { env } = await nodes.find((node) => node !== owner).queues(name);
    return {
      env,
      publish: (messages) => send('RPUSH', name, ...messages.map(({ body }) => body)),
      replies: () => send('LRANGE', env.RESPONSE_TOPIC, '0', '-1'),
      errors: () => send('LRANGE', env.ERROR_TOPIC, '0', '-1'),
    };
  }

  return { nodes, addNode, ownerOf, send, queues, stop: () => Promise.all(nodes.map((node) => node.stop())) };
}
