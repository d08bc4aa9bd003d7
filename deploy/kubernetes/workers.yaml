apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-worker
spec:
  replicas: 3
  # A new worker has joined before an old one hands its jobs over.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: weir-worker}
  template:
    metadata:
      labels: {app: weir-worker}
    spec:
      # Longer than worker.drain-timeout.
      terminationGracePeriodSeconds: 40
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
            matchLabels: {app: weir-worker}
      containers:
        - name: worker
          image: weir:0.1.0
          command:
            - weir-worker
            - --config=/etc/weir/weir.yaml
            - --data-dir=/var/lib/weir
            - --coordinator=$(WEIR_COORDINATOR)
            - --slots=2
            - --http=0.0.0.0:8081
            - --set=worker.host=$(POD_IP)
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: WEIR_COORDINATOR
              valueFrom:
                configMapKeyRef: {name: weir, key: coordinators}
          envFrom:
            - secretRef: {name: weir-s3}
          ports:
            - {name: data, containerPort: 6121}
            - {name: http, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          # The worker's memory budget follows this limit.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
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
  name: weir-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: weir-worker}
