"""Describes `swaw_async.__all__`, and says which of a release's signatures no longer hold."""

import ast
import asyncio
import inspect
from inspect import Parameter

import swaw_async

# Only swaw makes these, from private types.
_NO_PUBLIC_CONSTRUCTOR = ("DataHome", "Run", "RunRecord")
# Its docstring says that it is not public.
_PRIVATE = ("DataHome.layout",)
# The rest of a plan's node is the supervisor's business.
_DOCUMENTED = {"Plan.nodes[]": ("id", "callable", "role", "arguments", "skipped")}


class _Source(str):
    def __repr__(self):
        return str(self)


def _default(value):
    if value is Parameter.empty:
        return value
    text = value.__name__ if inspect.isfunction(value) else repr(value)
    return _Source("..." if text == "<factory>" else text)


def _signature(function):
    parameters = [
        one.replace(annotation=Parameter.empty, default=_default(one.default))
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    kind = "async " if inspect.iscoroutinefunction(function) else ""
    return f"{kind}{inspect.Signature(parameters)}"


def _members(name, thing):
    """Methods with their signatures. Fields, properties and attributes all read alike."""
    inherited = {*dir(tuple), *dir(Exception)}
    for member in _DOCUMENTED.get(name, dir(thing)):
        path = f"{name}.{member}"
        if not member.startswith("_") and member not in inherited and path not in _PRIVATE:
            value = getattr(thing, member, None)
            is_method = inspect.ismethod(value) or (
                inspect.isclass(thing) and inspect.isfunction(value)
            )
            yield path, _signature(value) if is_method else "attribute"


async def _instances(project):
    """Objects with attributes that their class does not show, or whose class has no public name."""
    home = project.open()
    plan = await home.plan("core/tools/.tree")
    async with home.start(plan) as run:
        record = await run.wait()
    found, simulation = await home.find("build"), await swaw_async.simulate(plan, jobs=1)
    return {
        "Run": run,
        "RunRecord": record,
        "Refusal": swaw_async.Refusal(swaw_async.Problem("usage", "an example")),
        "Plan.nodes[]": plan.nodes[0],
        "Plan.edges[]": plan.edges[0],
        "Simulation.attempts[]": simulation.attempts[0],
        "DataHome.help()[]": (await home.help("core"))[0],
        "DataHome.find()": found,
        "DataHome.find().matches[]": found.matches[0],
        "DataHome.check()": await home.check("core/tools"),
        "DataHome.prune()": await home.prune(),
    }


def describe_api(project):
    """Each public name with its signature, without annotations."""
    found = {}
    for name in swaw_async.__all__:
        thing = getattr(swaw_async, name)
        if name in _NO_PUBLIC_CONSTRUCTOR:
            found[name] = "class"
        else:
            found[name] = _signature(thing)
        if inspect.isclass(thing):
            found |= _members(name, thing)
    for name, instance in asyncio.run(_instances(project)).items():
        found |= _members(name, instance)
    return dict(sorted(found.items()))


def broken_names(released, current):
    """One line for each change that would break a caller of the release."""
    for name, was in released.items():
        now = current.get(name)
        if now is None:
            yield f"{name} is gone"
        elif was == now:
            continue
        elif "(" not in was or was.partition("(")[0] != now.partition("(")[0]:
            yield f"{name} was {was}, and is {now}"
        else:
            yield from (f"{name}: {fault}" for fault in _signature_faults(was, now))


class _Parameters:
    def __init__(self, signature):
        found = ast.parse(f"def f{signature.removeprefix('async ')}: ...").body[0].args
        self.positional = [one.arg for one in (*found.posonlyargs, *found.args)]
        self.named = [one.arg for one in (*found.args, *found.kwonlyargs)]
        self.variadic = {sign for sign, one in (("*", found.vararg), ("**", found.kwarg)) if one}
        defaults = [None] * (len(self.positional) - len(found.defaults)) + found.defaults
        names = self.positional + [one.arg for one in found.kwonlyargs]
        pairs = zip(names, defaults + found.kw_defaults, strict=True)
        self.defaults = {name: default and ast.unparse(default) for name, default in pairs}


def _signature_faults(released, current):
    was, now = _Parameters(released), _Parameters(current)
    for name, default in was.defaults.items():
        if name not in now.defaults:
            yield f"the parameter {name} is gone"
        elif default not in (None, now.defaults[name]):
            yield f"{name} no longer has the default {default}"
        elif name in was.named and name not in now.named:
            yield f"{name} can no longer be given by name"
    for index, name in enumerate(was.positional):
        if name in now.defaults and now.positional[index : index + 1] != [name]:
            yield f"{name} is no longer argument {index + 1}"
    for name, default in now.defaults.items():
        if name not in was.defaults and default is None:
            yield f"the new parameter {name} has no default"
    for stars in was.variadic - now.variadic:
        yield f"the {stars} parameter is gone"
