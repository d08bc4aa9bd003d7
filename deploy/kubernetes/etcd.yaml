# Elects the leading coordinator. Leave it out if you have an etcd.
apiVersion: v1
kind: Service
metadata:
  name: weir-etcd
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: weir-etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir-etcd
spec:
  serviceName: weir-etcd
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: weir-etcd}
  template:
    metadata:
      labels: {app: weir-etcd}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 9999
        fsGroup: 9999
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: weir-etcd}
      containers:
        - name: etcd
          image: weir-etcd:0.1.0
          args:
            - --name=$(POD_NAME)
            - --data-dir=/data/etcd
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --advertise-client-urls=http://$(POD_NAME).weir-etcd:2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).weir-etcd:2380
            - --initial-cluster=weir-etcd-0=http://weir-etcd-0.weir-etcd:2380,weir-etcd-1=http://weir-etcd-1.weir-etcd:2380,weir-etcd-2=http://weir-etcd-2.weir-etcd:2380
            - --auto-compaction-retention=1
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          readinessProbe:
            httpGet: {path: /health, port: 2379}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: weir-etcd}
---
# Whoever reaches etcd can depose the leader.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir-etcd
spec:
  podSelector:
    matchLabels: {app: weir-etcd}
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [weir-etcd, weir-coordinator]}
