# Each night: a new Ray cluster, one job, and the cluster is deleted. Replace what is in capitals.
# RayCronJob needs KubeRay 1.6 with its RayCronJob feature gate. For another scheduler, or a single
# run, make `jobTemplate` the `spec` of a RayJob.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: groupcap
  annotations:
    eks.amazonaws.com/role-arn: YOUR_ROLE_ARN  # with aws/job-policy.json
---
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: groupcap-nightly
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    entrypoint: >-
      python /app/jobs/nightly.py s3://my-bucket/photos --out s3://my-bucket/titles
      --store s3://my-bucket/features --model models:/titles@champion
    submitterConfig:
      backoffLimit: 10  # the pod that follows the job's log may be on a spot node
    backoffLimit: 2  # another try carries on from the feature store
    activeDeadlineSeconds: 72000
    shutdownAfterJobFinishes: true
    ttlSecondsAfterFinished: 600
    rayClusterSpec:
      rayVersion: "2.61.0"
      authOptions:
        mode: token  # Ray does not start without one; KubeRay makes it and gives it to each pod
      enableInTreeAutoscaling: true
      autoscalerOptions:
        version: v2
        idleTimeoutSeconds: 120
      headGroupSpec:
        rayStartParams:
          num-cpus: "0"  # it runs only the driver
        template:  # the job ends if this pod does, so it is kept off spot nodes and is not moved
          metadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
              karpenter.sh/do-not-disrupt: "true"
          spec:
            serviceAccountName: groupcap
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions:  # outside EKS, add your provider's label
                        - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
                        - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
            securityContext:
              fsGroup: 1000  # so that the image's user can write to the volume
            volumes:
              - name: scratch  # made and deleted with the pod
                ephemeral:
                  volumeClaimTemplate:
                    spec:
                      accessModes: [ReadWriteOnce]
                      storageClassName: YOUR_STORAGE_CLASS
                      resources:
                        requests: {storage: 200Gi}  # see "Sizing" in docs/clusters.md
            containers:
              - name: head
                image: &image YOUR_REGISTRY/groupcap:0.3.0  # built from cluster/Dockerfile
                env: &settings
                  - {name: AWS_DEFAULT_REGION, value: us-east-1}
                  # That server needs --allowed-hosts YOUR_MLFLOW:5000, or it answers 403.
                  - {name: MLFLOW_TRACKING_URI, value: "http://YOUR_MLFLOW:5000"}
                volumeMounts:
                  # Not TMPDIR, which would move Ray's logs from where its autoscaler reads them.
                  - {name: scratch, mountPath: /tmp}
                resources:
                  requests: {ephemeral-storage: 10Gi}  # for Ray's logs
                  limits: {cpu: "4", memory: 16Gi}
      workerGroupSpecs:
        - groupName: cpu
          replicas: 0
          minReplicas: 0
          maxReplicas: 40
          rayStartParams: {}
          template:
            spec:
              serviceAccountName: groupcap
              containers:
                - name: worker
                  image: *image
                  env: *settings
                  resources:
                    limits: {cpu: "14", memory: 48Gi}
        - groupName: gpu  # started by a job with --gpus N
          replicas: 0
          minReplicas: 0
          maxReplicas: 4
          rayStartParams: {}
          template:
            spec:
              serviceAccountName: groupcap
              tolerations:
                - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
              containers:
                - name: worker
                  image: YOUR_REGISTRY/groupcap:0.3.0-gpu
                  env: *settings
                  resources:
                    limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
