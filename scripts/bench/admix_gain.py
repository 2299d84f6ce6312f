"""Print how far the log-likelihood of OUT.admix lies above that of fastmixture2's OUT.fast."""

import json
import re
import sys
from pathlib import Path

out = Path(sys.argv[1])
ours = json.loads(Path(f"{out}.admix.json").read_text())["log_likelihood"]
log = next(out.parent.glob(f"{out.name}.fast.*.log")).read_text()
peer = float(re.findall(r"Final log-likelihood: (\S+)", log)[-1])
verdict = "met" if ours >= peer * (1 + 1e-6) else "MISSED"
print(f"{verdict}: log-likelihood {ours:.1f}, {ours - peer:+.1f} beside the peer's")
