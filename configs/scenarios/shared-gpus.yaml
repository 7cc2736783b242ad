# A fill test on an invented cluster of 84 nodes and 352 GPUs of three models.
# Half of its 350 invented pods take a part of a GPU, and some accept only certain models.
datacenter: {file: ../gpus/nodes.csv}
workload: {trace: ../gpus/pods.csv, fill: 1.3}
scheduler: {placement: gpu_lookahead}
