# An invented Slurm site of 40 nodes, with two weeks of jobs that were drawn at random.
# The user u1 submits large batches and does most of the work, and u4 runs short tests.
workload:
  trace: ../sites/jobs.csv
slurm:
  conf: ../sites/slurm.conf
  accounts: ../sites/accounts.txt
