import graphlib

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("fairlib", cache_dir=None, exclude_type_checking_imports=True)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300
