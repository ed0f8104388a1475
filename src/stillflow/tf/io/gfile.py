"""Local and remote files."""

from stillflow.base.files import copy, exists, glob, isdir, listdir, makedirs, mkdir, remove, rename, rmtree, stat, walk
from stillflow.base.gfile import GFile
