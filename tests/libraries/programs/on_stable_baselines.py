"""stable-baselines 2: each algorithm learns for a moment, is saved, and acts the same when loaded."""

import glob

import gym
import numpy as np
import tensorflow as tf
from printing import digest, say, show

import stable_baselines as sb  # isort: skip
from stable_baselines.acktr import kfac  # isort: skip
from stable_baselines.common.vec_env import DummyVecEnv, VecNormalize  # isort: skip


class Drift(gym.Env):
    """A point to be pushed to the origin. gym's own environments are seeded differently in each release."""

    def __init__(self, continuous=False, pictures=False):
        self.rng, self.pictures = np.random.RandomState(0), pictures
        self.observation_space = (
            gym.spaces.Box(0, 255, (36, 36, 1), np.uint8) if pictures else gym.spaces.Box(-9, 9, (2,))
        )
        self.action_space = gym.spaces.Box(-1, 1, (2,)) if continuous else gym.spaces.Discrete(4)
        if continuous:
            self.action_space.sample = lambda: self.rng.uniform(-1, 1, 2)

    def seed(self, seed=None):
        self.rng.seed(seed)

    def seen(self):
        wave = 127 + 99 * np.sin(np.add.outer(*np.outer(self.place, np.arange(36))))
        return wave.astype(np.uint8)[..., None] if self.pictures else self.place.astype(np.float32)

    def reset(self):
        self.place, self.age = self.rng.randn(2), 0
        return self.seen()

    def step(self, action):
        self.place += 0.3 * (action if np.ndim(action) else np.vstack([np.eye(2), -np.eye(2)])[action])
        self.age += 1
        return self.seen(), -float(np.abs(self.place).sum()), self.age == 10, {}


def trial(label, algorithm, policy, env, steps, **options):
    if policy != "CnnPolicy":
        options.setdefault("policy_kwargs", {"layers": [8, 8]})
    model = algorithm(policy, env, seed=1, n_cpu_tf_sess=1, **options)
    # Its first weights come from NumPy's SVD, whose signs depend on the build of LAPACK.
    rng, weights = np.random.RandomState(2), model.get_parameters()
    model.load_parameters(
        {name: rng.randn(*x.shape) * (x.shape[-1] / x.size) ** 0.5 if x.ndim > 1 else x for name, x in weights.items()}
    )
    model.learn(steps)
    digest(label + " trained", model.get_parameters().values())
    model.save(label)
    seen = model.get_env().reset()
    show(
        label + " acts",
        model.predict(seen, deterministic=True)[0],
        algorithm.load(label).predict(seen, deterministic=True)[0],
    )


def without_cold_start(optimizer, pairs, apply=kfac.KfacOptimizer.apply_gradients):
    """On 1.15, the plain steps that K-FAC starts with race with its own, and results vary from run to run."""
    optimizer._cold_iter = -1
    return apply(optimizer, pairs)


def two(**kind):
    return DummyVecEnv([lambda: Drift(**kind)] * 2)


sb.logger.configure("log", ["tensorboard"])
trial("ppo", sb.PPO2, "MlpPolicy", two(), 64, n_steps=16, learning_rate=0.01, verbose=1, tensorboard_log="board")
for folder in ("log/tb", "board/PPO2_1"):
    events = tf.train.summary_iterator(glob.glob(folder + "/events*")[0])
    say(*sorted({value.tag for event in events for value in event.summary.value}))
trial("ppo_box", sb.PPO2, "MlpPolicy", VecNormalize(two(continuous=True)), 64, n_steps=16, learning_rate=0.01)
trial(
    "ppo_lstm",
    sb.PPO2,
    "MlpLnLstmPolicy",
    two(),
    16,
    n_steps=4,
    nminibatches=1,
    policy_kwargs={"n_lstm": 4, "layers": [4]},
)
trial("a2c", sb.A2C, "MlpPolicy", two(), 60, learning_rate=0.01)
trial("a2c_cnn", sb.A2C, "CnnPolicy", two(pictures=True), 20)
trial("acer", sb.ACER, "MlpPolicy", two(), 60, n_steps=5, replay_start=10, learning_rate=0.01)
kfac.KfacOptimizer.apply_gradients = without_cold_start
trial("acktr", sb.ACKTR, "MlpPolicy", two(), 200, n_steps=5)
trial(
    "dqn",
    sb.DQN,
    "LnMlpPolicy",
    Drift(),
    60,
    learning_starts=32,
    prioritized_replay=True,
    target_network_update_freq=10,
)
trial("sac", sb.SAC, "MlpPolicy", Drift(continuous=True), 40, learning_starts=16, batch_size=8, learning_rate=0.01)
trial(
    "td3",
    sb.TD3,
    "MlpPolicy",
    Drift(continuous=True),
    41,
    learning_starts=16,
    batch_size=8,
    train_freq=10,
    gradient_steps=4,
)
model = sb.A2C("MlpPolicy", "CartPole-v1").learn(50)
say("CartPole", model.num_timesteps, model.predict(gym.make("CartPole-v1").reset())[0].shape)
