command: "{{ start }} train.py"
sweep: {start: [python], launcher: [srun, torchrun, mpi], gpus: [1, 4]}
launcher: "{{ launcher }}"
profilers: [nsys]
steps: {delay: 5, duration: 30, marker: "train:step"}
resources: {nodes: 2, account: climate, gpu_type: a100, mem_gb: null, sbatch_args: [--reservation=course]}
slurm: {gpu_request: gpus-per-task, gpu_jobs: {partition: gpu, qos: short}}
container: {image: train.sif}
login_shell: true
