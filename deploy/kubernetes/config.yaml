apiVersion: v1
kind: ConfigMap
metadata:
  name: weir
data:
  weir.yaml: |
    log.format: json
    security.credentials-dir: /secrets
    security.mutual-tls: true
    high-availability.type: etcd
    high-availability.etcd.endpoints: http://weir-etcd-0.weir-etcd:2379,http://weir-etcd-1.weir-etcd:2379,http://weir-etcd-2.weir-etcd:2379
    # Name your own bucket.
    high-availability.storageDir: s3://weir/cluster
    worker.data-port: 6121
  coordinators: weir-coordinator-0.weir-coordinator:6123,weir-coordinator-1.weir-coordinator:6123
