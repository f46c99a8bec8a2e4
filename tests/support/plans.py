"""Plans, and the tasks that a planner would choose for them on a made-up machine."""

from functools import cache

from support.harness import catalogue_with
from upsi_bench.model.component import Budgeted
from upsi_bench.model.effort import Effort
from upsi_bench.schedule.planner import Planner
from upsi_bench.tables import plan

parts = cache(catalogue_with)


def plan_reproduction(names, scale, repeat=None, added=(), **effort):
    return plan.plan_reproduction(names, scale, Effort(repeat, **effort), parts(), added)


def plan_sweep(path, scale, repeat=None, **effort):
    return plan.plan_sweep(path, scale, Effort(repeat, **effort), parts())


def price(case, samples):
    per_user = 3e-8 if case.padded or case.protocol == "gc-aes" else 4e-6
    return samples * (0.1 + per_user * case.server_size + 1e-3 * case.client_size)


def planner_for(work, seconds):
    planner = Planner(work, price, lambda *_: 0)
    if seconds:
        planner.spend(seconds, is_first=True)
    return planner


def tasks_of(plan):
    work = plan.work
    return planner_for(work, work.seconds).tasks() if isinstance(work, Budgeted) else work
