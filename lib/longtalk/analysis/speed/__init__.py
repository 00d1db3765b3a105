"""The scorer beside its peers, beside the machine's own rate, and at scale."""

from longtalk.analysis.speed.contenders import require_peers
from longtalk.analysis.speed.machine import share_of_peak
from longtalk.analysis.speed.oracle import oracle_race
from longtalk.analysis.speed.timing import race, scaling, sharing, speed_ups, spread
from longtalk.analysis.speed.workloads import unrelated, workloads

__all__ = [
    "oracle_race",
    "race",
    "require_peers",
    "scaling",
    "share_of_peak",
    "sharing",
    "speed_ups",
    "spread",
    "unrelated",
    "workloads",
]
