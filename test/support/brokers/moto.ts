import { NodeHttpHandler } from '@smithy/node-http-handler';
import { installed, startProxy, startServer } from './index.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';

const region = 'us-east-1';
const [accessKeyId, secretAccessKey] = ['dummy-key-id', 'dummy-secret'];

// moto locks nothing: two puts at once can get one sequence number, and one is lost. With this interval
// Python changes threads only where they block.
const launcher = 'import sys; sys.setswitchinterval(600); from moto.server import main; main()';

/** moto, which stands in for SQS, Kinesis and DynamoDB. Connectors reach it through a proxy. */
export async function startMoto() {
  const [port = 0] = await freePorts(1);
  const args = ['-c', launcher, '--host', '127.0.0.1', '--port', String(port)];
  const server = await startServer(installed('env/bin/python'), args, { port });
  const proxy = await startProxy(port);
  return {
    clientConfig: () => ({
      region,
      endpoint: `http://127.0.0.1:${port}`,
      credentials: { accessKeyId, secretAccessKey },
      requestHandler: new NodeHttpHandler(),
    }),
    env: {
      AWS_REGION: region,
      AWS_ENDPOINT: `http://127.0.0.1:${proxy.port}`,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
    },
    disrupt: async () => proxy.cut(),
    async stop() {
      await proxy.stop();
      await server.stop();
    },
  };
}
