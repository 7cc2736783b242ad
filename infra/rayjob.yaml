# A sweep on Kubernetes, with KubeRay 1.6 or later. docs/clusters.md says what to change.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: gpuacs-sweep
spec:
  entrypoint: gpuacs sweep quickstart --out s3://YOUR_BUCKET/quickstart
  activeDeadlineSeconds: 43200  # 12 hours; then the job fails for good, and its cluster is deleted
  backoffLimit: 2  # each new try goes on from what the bucket holds
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"  # as in the Dockerfile
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 60}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true}
          containers:
            - name: ray-head
              image: gpuacs:cpu
              envFrom:  # AWS_ACCESS_KEY_ID and the like, which only the head needs
                - secretRef: {name: gpuacs-s3, optional: true}
              env:
                - name: MLFLOW_TRACKING_URI  # a server's URL, or else the store is in --out
                  valueFrom:
                    secretKeyRef: {name: gpuacs-mlflow, key: uri, optional: true}
              resources:
                requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 20Gi}  # for its copy of --out
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true}
            containers:
              - name: ray-worker
                image: gpuacs:cpu
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true}
            containers:
              - name: ray-worker
                image: gpuacs:cuda
                resources:
                  requests: {cpu: "4", memory: 64Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 64Gi, nvidia.com/gpu: "1"}
