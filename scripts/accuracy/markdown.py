"""Tables printed as the manual has them."""


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def print_table(table):
    table = table.reset_index()
    header(*table.columns)
    for cells in table.itertuples(index=False):
        row(*(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells))
    print()
