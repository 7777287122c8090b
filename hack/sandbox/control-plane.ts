import { capture } from '../commands.ts';
import { waitFor } from '../wait.ts';
import { configFile, flags, startDaemon } from './daemons.ts';
import { kubectl } from './kubectl.ts';
import { auditLog, network, nodeName, statePath } from './layout.ts';

export const etcdUrl = 'http://127.0.0.1:2379';
const pki = (file: string): string => statePath('pki', file);

/** kubeadm makes the certificates and kubeconfigs, so each component has the identity it has in production. */
export async function issueCredentials(): Promise<void> {
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const documents = [
    {
      apiVersion,
      kind: 'InitConfiguration',
      localAPIEndpoint: { advertiseAddress: network.nodeAddress },
      nodeRegistration: { name: nodeName, criSocket: 'unix:///run/containerd/containerd.sock' },
    },
    {
      apiVersion,
      kind: 'ClusterConfiguration',
      // Unless told, kubeadm asks the internet.
      kubernetesVersion: (await capture(['kubeadm', 'version', '--output=short'])).trim(),
      certificatesDir: statePath('pki'),
      encryptionAlgorithm: 'ECDSA-P256',
      networking: { serviceSubnet: network.serviceRange },
    },
  ];
  const config = configFile('kubeadm.yaml', documents.map((each) => JSON.stringify(each)).join('\n---\n'));
  const phase = ['kubeadm', 'init', 'phase'] as const;
  await capture([...phase, 'certs', 'all', ...flags({ config })]);
  await capture([
    ...phase,
    'kubeconfig',
    'all',
    ...flags({ config, 'kubeconfig-dir': statePath('kubeconfig') }),
  ]);
}

export async function startControlPlane(): Promise<void> {
  startDaemon('etcd', [
    'etcd',
    ...flags({ 'data-dir': '/run/etcd', 'listen-client-urls': etcdUrl, 'advertise-client-urls': etcdUrl }),
  ]);
  startApiServer();
  await waitFor('the API server', () => kubectl('get', '--raw', '/readyz'));

  const alone = { 'leader-elect': false, 'secure-port': 0 };
  startDaemon('controller-manager', [
    'kube-controller-manager',
    ...flags({
      ...alone,
      kubeconfig: statePath('kubeconfig/controller-manager.conf'),
      'use-service-account-credentials': true,
      'service-account-private-key-file': pki('sa.key'),
      'root-ca-file': pki('ca.crt'),
      'flex-volume-plugin-dir': '/run/volume-plugins',
      'kube-api-qps': 200,
      'kube-api-burst': 400,
      // After restarts of the API server its watch of the node's Lease can lag past the default of 50 s,
      // and it would take every pod of a healthy node out of its Services.
      'node-monitor-grace-period': '10m',
    }),
  ]);
  startDaemon('scheduler', [
    'kube-scheduler',
    ...flags({ ...alone, kubeconfig: statePath('kubeconfig/scheduler.conf') }),
  ]);
}

function startApiServer(): void {
  const auditPolicy = configFile('audit-policy.json', {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
  });
  startDaemon('api-server', [
    'kube-apiserver',
    ...flags({
      'etcd-servers': etcdUrl,
      'advertise-address': network.nodeAddress,
      'service-cluster-ip-range': network.serviceRange,
      'authorization-mode': 'Node,RBAC',
      'audit-policy-file': auditPolicy,
      'audit-log-path': auditLog,
      'client-ca-file': pki('ca.crt'),
      'tls-cert-file': pki('apiserver.crt'),
      'tls-private-key-file': pki('apiserver.key'),
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': pki('sa.pub'),
      'service-account-signing-key-file': pki('sa.key'),
      'kubelet-preferred-address-types': 'InternalIP',
      'kubelet-client-certificate': pki('apiserver-kubelet-client.crt'),
      'kubelet-client-key': pki('apiserver-kubelet-client.key'),
      // KEDA serves its metrics as an aggregated API.
      'enable-aggregator-routing': true,
      'proxy-client-cert-file': pki('front-proxy-client.crt'),
      'proxy-client-key-file': pki('front-proxy-client.key'),
      'requestheader-client-ca-file': pki('front-proxy-ca.crt'),
      'requestheader-allowed-names': 'front-proxy-client',
      'requestheader-username-headers': 'X-Remote-User',
      'requestheader-group-headers': 'X-Remote-Group',
      'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    }),
  ]);
}
