"""What a probe runs in its Pod or container, and what its output proves."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base.check import FAIL, PASS, Check
from ....module_utils._base.errors import AscendError
from ....module_utils._vendor import smi_table

# Only the shell's own commands, so that any image will do. The verdict is last: the kubelet keeps the end.
SCRIPT = """\
driver=/usr/local/Ascend/driver/lib64
export LD_LIBRARY_PATH="$driver/common:$driver/driver:$driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
lacks=
set -- /dev/davinci[0-9]*
for node in "$1" /dev/davinci_manager; do [ -c "$node" ] || lacks="$lacks $node"; done
[ -s /usr/local/bin/npu-smi ] || lacks="$lacks /usr/local/bin/npu-smi"
[ -s "$driver/driver/libdcmi.so" ] || [ -s "$driver/libdcmi.so" ] || lacks="$lacks $driver/driver/libdcmi.so"
exec 2>&1
[ -z "$lacks" ] || { echo "It lacks$lacks."; exit 1; }
table=$(/usr/local/bin/npu-smi info 2>&1)
status=$?
# The kubelet keeps 4 KiB, which is the table's head and its first chips.
count=0
printf '%s\\n' "$table" | while IFS= read -r line; do
  printf '%s\\n' "$line"
  count=$((count + 1))
  case $line in +*) [ $count -lt 12 ] || break ;; esac
done
# With one die it may fail, but it must start: 126 and 127 say that it did not.
[ -z "$ONE_DIE" ] || [ $status = 126 ] || [ $status = 127 ] || status=0
[ $status = 0 ] || { echo "npu-smi exited with $status."; exit 1; }
echo "saw $*"
"""


def judge(kind: Check, output: str, status: int, is_one_die: bool) -> Check:
    """Turn the script's output and exit status into a check.

    `kind` has the check's id, the fix for a failure, and as its detail the noun for what ran.
    """
    noun, verdict = kind.detail, output.rpartition("\n")[2]
    if status or not verdict.startswith("saw "):
        return replace(kind, status=FAIL, detail=f"The {noun} failed: {' '.join(output.splitlines()[-3:])[-500:]}")
    first, *others = verdict.split()[1:]
    devices = f"{first} and {len(others)} more" if others else first
    saw = f"A {noun} saw {devices}, npu-smi and the driver's libraries"
    if is_one_die:
        return replace(kind, status=PASS, detail=f"{saw}. It had one die, to which npu-smi may list nothing.", fix="")
    try:
        chips = smi_table.parse_info(output).chips
    except AscendError as error:
        return replace(kind, status=FAIL, detail=f"In the {noun}, {error.detail}")
    return replace(kind, status=PASS, detail=f"{saw}, and npu-smi showed its {chips[0].name}.", fix="")
