# Options of this machine's coordinator and worker. `weir options` lists them all.
# Every user can read this file, so put keys in /etc/default/weir, or write them as ${file:/path}.
log.format: text

# For a cluster of several machines, see /usr/share/doc/weir/docs/deploying.md.
# security.credentials-dir: /etc/weir/daemon
# worker.host: 10.0.2.2
# execution.checkpointing.dir: s3://weir/checkpoints

# worker.memory: 8gb
