# A leader and a standby. Their jobs are in S3, so they need no disk that lasts.
apiVersion: v1
kind: Service
metadata:
  name: weir-coordinator
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: weir-coordinator}
  ports:
    - {name: rpc, port: 6123}
    - {name: http, port: 8081}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir-coordinator
spec:
  serviceName: weir-coordinator
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: weir-coordinator}
  template:
    metadata:
      labels: {app: weir-coordinator}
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
            matchLabels: {app: weir-coordinator}
      containers:
        - name: coordinator
          image: weir:0.1.0
          command:
            - weir-coordinator
            - --config=/etc/weir/weir.yaml
            - --data-dir=/var/lib/weir
            - --listen=$(POD_IP):6123
            - --http=0.0.0.0:8081
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: WEIR_COORDINATOR
              valueFrom:
                configMapKeyRef: {name: weir, key: coordinators}
            - {name: WEIR_CREDENTIALS, value: /secrets}
          envFrom:
            - secretRef: {name: weir-s3}
          ports:
            - {name: rpc, containerPort: 6123}
            - {name: http, containerPort: 8081}
          # A standby fails /readyz, which would stall every rollout.
          readinessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/weir}
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /var/lib/weir}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: weir}
        - name: secrets
          secret: {secretName: weir-credentials, defaultMode: 288}  # 0440
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-coordinator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: weir-coordinator}
