# For `ray up`. Replace what is in capitals. Workers come when a job needs them, and go when idle.
# Nodes join the default VPC; to reach a private MLflow, add SubnetIds and SecurityGroupIds to each
# node_config. Spot workers need the account's role AWSServiceRoleForEC2Spot.
cluster_name: groupcap
max_workers: 44
upscaling_speed: 10.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1  # the buckets' region
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR_REGISTRY/groupcap:0.3.0  # built from cluster/Dockerfile
  container_name: groupcap
  run_options:
    - --ulimit nofile=65536:65536
    - --env NVIDIA_VISIBLE_DEVICES=all
    - --env AWS_DEFAULT_REGION=us-east-1
    # That server needs --allowed-hosts YOUR_MLFLOW:5000, or it answers 403.
    - --env MLFLOW_TRACKING_URI=http://YOUR_MLFLOW:5000

head_node_type: head

available_node_types:
  head:  # never a spot instance: the job ends if this node does
    resources: {CPU: 0}  # it runs only the driver, which lists, compares and commits
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: YOUR_AMI  # with Docker, `aws` and NVIDIA's driver: the Deep Learning Base AMI
      IamInstanceProfile: {Name: groupcap-head}  # job-policy.json and autoscaler-policy.json
      MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 2}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 500, VolumeType: gp3}  # the driver's scratch space

  cpu:
    min_workers: 0
    max_workers: 40
    resources: {CPU: 16}
    node_config:
      InstanceType: m7a.4xlarge  # 16 whole cores with bfloat16
      ImageId: YOUR_AMI
      IamInstanceProfile: {Name: groupcap-worker}  # job-policy.json
      MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 2}
      InstanceMarketOptions: {MarketType: spot}  # a lost node costs only the work in flight
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 120, VolumeType: gp3}

  gpu:  # started by a job with --gpus N
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16, GPU: 1}
    docker:
      worker_image: YOUR_REGISTRY/groupcap:0.3.0-gpu
    node_config:
      InstanceType: g6.4xlarge
      ImageId: YOUR_AMI
      IamInstanceProfile: {Name: groupcap-worker}
      MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 2}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 120, VolumeType: gp3}

# YOUR_REGISTRY is taken to be in ECR: ACCOUNT.dkr.ecr.us-east-1.amazonaws.com.
initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1
    | docker login --username AWS --password-stdin YOUR_REGISTRY

# The image has everything, so nothing is installed at start.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# `ray up` gives each node the token in your ~/.ray/auth_token. The jobs API would carry it in the
# clear, so it stays on loopback: use `ray dashboard`.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
