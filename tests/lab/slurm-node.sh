# Process 1 of a one-node Slurm cluster, run in its folder and in namespaces of its own. When its standard input
# closes, the whole cluster ends.
set -eu

hostname node
ip link set lo up
# Slurm resolves no name, not even a numeric one, on a machine that has only a loopback address.
ip link add node0 type veth peer name node1
ip address add 198.19.0.1/32 dev node0
ip link set node0 up

cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
JobCompType=jobcomp/filetxt
JobCompLoc=$PWD/jobs.txt
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
KillWait=5
ReturnToService=2
# Jobs share this node's eight cores unless they ask not to.
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=node Default=YES
END
# Unlike version 2, this plug-in does not ask systemd for a scope. Nothing above makes it create a cgroup.
echo CgroupPlugin=cgroup/v1 >cgroup.conf
mkdir state spool

mungekey --create --keyfile=munge.key
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munged.pid" \
  --log-file="$PWD/munged.log" --seed-file="$PWD/munge.seed"
export SLURM_CONF="$PWD/slurm.conf"
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
echo up
cat >/dev/null
