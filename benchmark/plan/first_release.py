"""How release 0.1.0 identified a user's plugin, so that its runs can still be exported."""

import ast

from benchmark.plugins import registry
from benchmark.plugins.plugin import Plugin
from benchmark.support.hashing import digest
from benchmark.support.source import parsed, source_files


def code_digest(plugin: Plugin) -> str:
    reference = registry.locate(plugin.kind, plugin.name)
    hashes = [digest(ast.unparse(parsed(file))) for file in source_files(reference)]
    return digest(reference.rpartition(":")[2], hashes)
