#!/bin/bash
# Usage: run.sh BINARIES RESULTS [PROBE...]. Runs the probes, each under a time limit.
bin=$1 results=$2 here=$(dirname "$0")
shift 2
ncu="ncu --clock-control none --cache-control all --print-units base"
cold() { timeout 30 $ncu --metrics sm__cycles_active.max --log-file /dev/null "$@"; }
counted() { timeout 30 $ncu --csv --metrics "$2" "$bin/counted" "$1" | python3 "$here/join.py"; }
for probe in ${@:-lsu l1 miss chip dispatch dispatch_cold carveout traffic}; do
  case $probe in
    miss) cold "$bin/miss" ;;
    dispatch_cold) cold "$bin/dispatch" profiled ;;
    carveout) counted carveout launch__shared_mem_config_size,launch__registers_per_thread ;;
    traffic) counted traffic sm__cycles_active.max,gpc__cycles_elapsed.max,dram__bytes_read.sum,dram__bytes_write.sum,lts__t_sectors_srcunit_tex_op_write.sum,lts__t_sectors_srcunit_ltcfabric.sum ;;
    *) timeout 20 "$bin/$probe" ;;
  esac > "$results/$probe.txt" 2>&1
  echo "$probe: exit $? at $SECONDS s"
done
