"""gym before 0.26: `reset` gives the observation, `step` gives four values, and `seed` is a method."""

from __future__ import annotations

import importlib
import inspect
import re
from typing import Any

from stillflow.base import notices
from stillflow.launch import ownership, sources
from stillflow.launch.restored import classes

try:
    import gym
except ImportError:
    import gymnasium as gym

_NEW_INTERFACE = re.compile(rb"truncated|render_mode|\w, *\w+ *= *[\w.]+\.reset\(|\.reset\(\)\[0\]|reset\(seed=")

DEBUG, INFO, MIN_LEVEL, DISABLED = 10, 20, gym.logger.min_level, 50


def prepare() -> None:
    """An environment that had no `seed` of its own took one, and did nothing."""
    classes.give(f"{gym.__name__}.Env", seed=lambda env: lambda seed=None: None)


def set_level(level: int) -> None:
    gym.logger.min_level = level


class GoalEnv(gym.Env):
    """Its observations are dicts that also hold the goal, and how near it is. Subclasses define `compute_reward`."""

    def reset(self) -> Any:
        keys = {"observation", "achieved_goal", "desired_goal"}
        if not keys <= set(getattr(self.observation_space, "spaces", ())):
            raise gym.error.Error(f"A GoalEnv's observation space must be a Dict with the keys {sorted(keys)}.")


class Wrapper(gym.Env):
    """Passes on whatever a subclass does not define. Until 0.9 its methods had a leading underscore."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.action_space, self.observation_space = env.action_space, env.observation_space
        self.metadata, self.spec = env.metadata, getattr(env, "spec", None)

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def _own(self, name: str, otherwise: Any) -> Any:
        return getattr(self, f"_{name}") if hasattr(type(self), f"_{name}") else otherwise

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def reset(self, **options: Any) -> Any:
        return self._own("reset", self.env.reset)(**options)

    def step(self, action: Any) -> Any:
        return self._own("step", self.env.step)(action)

    def seed(self, seed: int | None = None) -> Any:
        return self._own("seed", self.env.seed)(seed)

    def render(self, *arguments: Any, **options: Any) -> Any:
        return self.env.render(*arguments, **options)

    def close(self) -> None:
        self.env.close()


class ObservationWrapper(Wrapper):
    def observation(self, observation: Any) -> Any:
        return self._observation(observation)

    def reset(self, **options: Any) -> Any:
        return self.observation(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def reward(self, reward: Any) -> Any:
        return self._reward(reward)

    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def action(self, action: Any) -> Any:
        return self._action(action)

    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class _Recorder:
    """`env.monitor`, which wrote videos and statistics for a scoreboard that has closed."""

    def start(self, directory: str, *arguments: Any, **options: Any) -> None:
        notices.notice(f"gym no longer has its monitor, so nothing is recorded in {directory}.")

    def close(self) -> None:
        pass


def Monitor(env: Any, directory: str, *arguments: Any, **options: Any) -> Any:
    _Recorder().start(directory)
    return env


class _Adapted:
    """One of today's environments with the old interface. All else, read or written, is the environment's own."""

    monitor = _Recorder()

    def __init__(self, today: Any) -> None:
        vars(self)["_today"] = today

    def __getattr__(self, name: str) -> Any:
        if name == "_today":
            raise AttributeError(name)
        layer = self._today
        while not hasattr(layer, name) and hasattr(layer, "env"):
            layer = layer.env
        value = getattr(layer, name)
        return _Adapted(value) if name in ("env", "unwrapped") else value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._today, name, value)

    def __repr__(self) -> str:
        return repr(self._today)

    def seed(self, seed: int | None = None) -> list[int]:
        self._today.unwrapped.np_random, used = gym.utils.seeding.np_random(None if seed is None else int(seed))
        return [used]

    def reset(self, **options: Any) -> Any:
        return self._today.reset(**options)[0]

    def step(self, action: Any) -> tuple[Any, Any, bool, dict[str, Any]]:
        observation, reward, ended, cut_short, info = self._today.step(action)
        if cut_short:
            info["TimeLimit.truncated"] = not ended
        return observation, reward, bool(ended or cut_short), info

    def render(self, mode: str = "human", close: bool = False) -> Any:
        inner = self._today.unwrapped
        if close:
            return inner.close()
        inner.render_mode = mode
        try:
            return inner.render()
        except gym.error.DependencyNotInstalled as error:
            if mode != "human":
                raise
            notices.notice(f"env.render() shows nothing: {error}")
        finally:
            inner.render_mode = None  # or every step would draw


def _newest(name: str) -> str:
    stem = re.sub(r"\d+$", "", name)
    others = [other for other in gym.envs.registry if re.fullmatch(re.escape(stem) + r"\d+", other)]
    if name in others or not others:
        return name
    notices.notice(f"gym no longer has {name}; {max(others)} takes its place.")
    return max(others)


def _maker_of_old_kind(spec: Any) -> Any:
    """The class of an environment that the program registered itself, if it has the old interface."""
    maker = getattr(spec, "entry_point", None)
    if isinstance(maker, str):
        module, _, name = maker.partition(":")
        maker = getattr(importlib.import_module(module), name)
    return maker if isinstance(maker, type) and ownership.is_old(inspect.getfile(maker)) else None


class _TimeLimit(Wrapper):
    def __init__(self, env: Any, steps: int) -> None:
        super().__init__(env)
        self._max_episode_steps, self._elapsed_steps = steps, 0

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        return observation, reward, done or self._elapsed_steps >= self._max_episode_steps, info


def make(id: str, **options: Any) -> Any:
    if not hasattr(gym.envs.registry, "get") or _NEW_INTERFACE.search(
        sources.read(ownership.caller().f_code.co_filename)
    ):
        return gym.make(id, **options)
    id = _newest(id)
    spec = gym.envs.registry.get(id)
    if maker := _maker_of_old_kind(spec):
        env = maker(**{**spec.kwargs, **options})
        env.spec = spec
        return _TimeLimit(env, spec.max_episode_steps) if spec.max_episode_steps else env
    env = gym.make(id, **{"disable_env_checker": True, **options})
    for holder in (env.spec, env.unwrapped.spec):
        vars(holder)["timestep_limit"] = env.spec.max_episode_steps
    return _Adapted(env)
