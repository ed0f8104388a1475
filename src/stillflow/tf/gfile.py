"""Local and remote files, under TensorFlow 1's first names for these functions."""

from stillflow.base.gfile import (
    FastGFile,
    GFile,
    GFile as Open,
    copy as Copy,
    create_dir as MkDir,
    delete_file as Remove,
    delete_recursively as DeleteRecursively,
    file_exists as Exists,
    get_matching_files as Glob,
    is_directory as IsDirectory,
    list_directory as ListDirectory,
    recursive_create_dir as MakeDirs,
    rename as Rename,
    stat as Stat,
    walk as Walk,
)
