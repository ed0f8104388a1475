import pytest

CASES = {
    "gym": (
        "env = gym.make('Pendulum-v0').unwrapped; env.seed(1); first = env.reset(); env.seed(1)\n"
        "print((first == env.reset()).all(), first.shape, len(env.step([0.])), env.max_speed)\n"
        "print(gym.Wrapper(env).seed(3), gym.GoalEnv().seed(3), gym.logger.MIN_LEVEL, gym.logger.DISABLED)",
        "True (3,) 4 8\n[3] None 30 50",
    ),
    "h5py": (
        "f = h5py.File('a.h5'); f['n'] = [1]; f['s'] = 'x'; f.attrs['a'] = 'y'; f.attrs['b'] = [b'z']\n"
        "print(f['n'].value, repr(f['s'][()]), f.attrs.get('a').decode('utf8'), f.attrs['b'].dtype)",
        "[1] 'x' y |S1",
    ),
    "networkx": (
        "g = networkx.path_graph(2); a = networkx.adjacency_matrix(g)\n"
        "print((a * a).toarray().tolist(), g.node[0], list(g.nodes_iter()))",
        "[[1, 0], [0, 1]] {} [0, 1]",
    ),
    "pandas": (
        "f = pandas.DataFrame({'a': [1], 'b': [2]}).append({'a': 3, 'b': 4}, ignore_index=True)\n"
        "print(f.as_matrix().tolist(), f.ix[1, 0], f.ix[0, 'b'], f.ix[:, 1:].shape)",
        "[[1, 2], [3, 4]] 3 2 (2, 1)",
    ),
    "sklearn": (
        "from sklearn import cross_validation as v\nfrom sklearn.utils.linear_assignment_ import linear_assignment\n"
        "print([b.tolist() for a, b in v.KFold(4, 2)], v.train_test_split.__name__, linear_assignment([[2, 1]]))",
        "[[0, 1], [2, 3]] train_test_split [[0 1]]",
    ),
    "yaml": ("print(yaml.load('a: [1]'))", "{'a': [1]}"),
    "matplotlib": (
        "matplotlib.rcParams.update({'pgf.preamble': ['a', 'b']}); print(repr(matplotlib.rcParams['pgf.preamble']))",
        repr("a\nb"),
    ),
    "PIL": ("from PIL import Image; print(Image.new('L', (2, 2)).resize((1, 1), Image.ANTIALIAS).size)", "(1, 1)"),
}


@pytest.mark.parametrize("package", CASES)
def test_old_code_finds_the_old_interface(command, package):
    pytest.importorskip(package)
    program, expected = CASES[package]
    done = command("run", "-c", f"import {package}\n{program}")
    assert done.stdout == f"{expected}\n", done.stderr
