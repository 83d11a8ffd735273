"""The objects behind `swaw_async.__all__`."""

from swaw_async.api.datahome import DataHome as DataHome
from swaw_async.api.datahome import open_home as open_home
from swaw_async.api.running import Rerun as Rerun
from swaw_async.api.running import Run as Run
from swaw_async.home.run_record import RunRecord as RunRecord
from swaw_async.planner.plan import Plan as Plan
from swaw_async.planner.views import render_plan as render_plan
from swaw_async.protocol.caller import Caller as Caller
from swaw_async.protocol.errors import Problem as Problem
from swaw_async.protocol.errors import Refusal as Refusal
from swaw_async.protocol.records import NodeOutput as NodeOutput
from swaw_async.protocol.records import NodeResult as NodeResult
from swaw_async.supervisor.options import RunOptions as RunOptions
from swaw_async.supervisor.workload import Candidate as Candidate
from swaw_async.supervisor.workload import critical_path as critical_path
from swaw_async.supervisor.workload import first_come as first_come
