#!/bin/bash
# The notebooks run in one task, and the other tasks are workers. All nodes must share the checkout
# and the models. Submit it from the checkout: sbatch docs/slurm-job.sh ib0
# For a later job to resume, copy results.sqlite to and from LONGTALK_CACHE.
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-task=1 --cpus-per-task=8
set -eu
interface=${1:?Name the interface that joins the nodes, such as ib0}
source .venv/bin/activate
export LONGTALK_CACHE=/local/scratch/$USER  # SQLite needs locks that work: avoid NFS

# Only you can read this folder, and only a holder of its key can join the cluster.
job=$(mktemp -d "$PWD/job.XXXXXX")
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -r "$job"' EXIT
openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=longtalk -keyout "$job/key" -out "$job/cert"
tls=DASK_DISTRIBUTED__COMM__TLS
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True "${tls}__CA_FILE=$job/cert"
for role in SCHEDULER WORKER CLIENT; do
    export "${tls}__${role}__KEY=$job/key" "${tls}__${role}__CERT=$job/cert"
done

# Dask serves HTTP even without a dashboard, by default on every interface.
file=$job/scheduler.json
options=(--interface "$interface" --protocol tls --scheduler-file "$file"
         --no-dashboard --dashboard-address 127.0.0.1:0)
dask scheduler "${options[@]}" --port 0 &
deadline=$((SECONDS + 120))
until [ -s "$file" ]; do
    kill -0 $! && ((SECONDS < deadline)) || { echo "The scheduler did not start." >&2; exit 1; }
    sleep 1
done

srun --exact --ntasks $((SLURM_NTASKS - 1)) \
    dask worker "${options[@]}" --nthreads 1 --memory-limit 0 --death-timeout 120 &
srun --exact --nodes 1 --ntasks 1 longtalk run --profile paper --all --scheduler "$file"
