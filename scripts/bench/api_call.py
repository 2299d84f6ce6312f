"""One call of the Python API. Arguments: FUNCTION fileset|array PREFIX THREADS."""

import sys

import ships_cli

if __name__ == "__main__":
    function, source, genotypes, threads = sys.argv[1:]
    if source == "array":
        from bed_reader import open_bed

        genotypes = open_bed(f"{genotypes}.bed", num_threads=int(threads)).read(dtype="int8")
    getattr(ships_cli, function)(genotypes, threads=int(threads))
