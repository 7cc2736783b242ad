# A sweep on Kubernetes, with KubeRay 1.6 or later. docs/clusters.md says what to change.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gpuacs-results
spec:
  accessModes: [ReadWriteOnce]  # only the head writes results
  resources:
    requests: {storage: 20Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: gpuacs-sweep
spec:
  entrypoint: gpuacs sweep quickstart --out /data/results/quickstart
  backoffLimit: 2  # each new try goes on from what the volume holds
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, fsGroup: 1000}
          containers:
            - name: ray-head
              image: gpuacs:cpu
              env:
                - name: MLFLOW_TRACKING_URI  # a server's URL, or else the store is in --out
                  valueFrom:
                    secretKeyRef: {name: gpuacs-mlflow, key: uri, optional: true}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: results, mountPath: /data}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: gpuacs-results}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 0
        maxReplicas: 100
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
        maxReplicas: 100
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
