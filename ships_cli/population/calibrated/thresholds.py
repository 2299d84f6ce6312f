"""Every threshold of the calibrated method. docs/populations.md has the reasoning in full."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The only numbers chosen on real panels. The accuracy script varies them."""

    # Where kinship is everywhere, CLUSTER needs this much more evidence than chance gives ...
    kinship_evidence: float = 2.5
    # ... and half of that where relatedness has this standard deviation.
    kinship_scale: float = 0.01
    # Variants are thinned if less than this share of them is free of strong LD.
    thin_below: float = 0.9


# From theory.
BEST_CUT = 0.763  # Parisi's constant: the best cut of pure noise, over its largest eigenvalue
TRACY_WIDOM_SD = 1.27
HALVED_GAUSSIAN = 2.65  # d' of one cloud cut in two
HALVED_EVEN_CLINE = 3.46
SEPARATION_ERROR = 2.74  # over the root of n, the standard error of that d': sqrt(4 + 2.65² / 2)
# Fourth-degree kinship starts at 2^-5.5, and puts a family this far from its population (squared
# distance between the centres, over the variance).
FAMILY_DISTANCE = 0.035
# Lost diversity explains all of a family's distance, and at most 2/3 of an isolate's.
FAMILY_SHARE = 0.75
SIGNIFICANT = 3.0  # standard errors
SMALLEST = 3  # fewer samples show no spread of their own

# From simulations with a known answer.
SMALL_SAMPLE = 6.0  # among n samples, the best cut of noise rarely has more than 6 / n above that
UNEVEN_LD = 2.0  # the longest haplotypes of a coalescent exceed the average by this many times it
FEW_LOCI = 20.0  # an axis of a few LD blocks explains less than this many average loci's variance
SAMPLES_PER_LOCUS = 0.25  # with fewer in a node, LD blocks hardly stand out from its noise
LEAST_AGREEMENT = 0.1  # of an axis's square, that two halves of the genome must share ...
ENOUGH_AGREEMENT = 0.4  # ... and that is enough where too few samples make it significant
LD_DECAY = 1.5  # neighbouring quarters agree this much better than far ones; one chromosome gives 3
REPEATED_LOCI = 2.5  # average loci's variance, that one half must then show on the other's axes ...
REPEATED_SHARE = 0.6  # ... or this share of the eigenvalue
SHARED_NEIGHBOURS = 2.0  # noise SDs of likeness between a sample's two nearest, in small groups
CLINE_ERROR = 11.0  # along a known axis one cloud is likely, and a cut fitted to it looks sharp
PROMISING = 1.05  # an eigenvalue over the largest of noise; below it, no cut is better than chance
MOST_NOISE = 0.05  # of the variance. More scatter comes from further groups, and ends no search.
STRONG_EVIDENCE = 2.0  # parts a group again that rejoining has chained along a cline ...
STRONG_SIZE = 8  # ... if each half has this many samples
REGION_DEVIATION = 2.5  # Kuiper's statistic: effects scattered over a genome stay below about 2
GAP_SHARE = 0.1  # of a split's distance that missing calls may give; most of a weak one's is noise
HETEROZYGOSITY_SHARE = 0.1  # of it that mean heterozygosity must give, for a closer look
FREQUENCY_SHARE = 0.4  # of it that allele frequencies must then give; drift gives over half

# Definitions: what the words of the summary mean.
LARGE_FAMILY = 12  # close relatives each, or a tenth of the cohort if that is fewer
MINOR_FAMILY = 1 / 4  # the size of a family beside its population, below which it is no cluster
LOW_HETEROZYGOSITY = 2 / 3  # of the usual: that of reads at a depth of about 3
LEVEL_CONTRAST = 1.5  # BROAD groups are this many times farther apart than the clusters in them
ARTEFACT_SHARE = 1 / 3  # of a split's distance, that a few variants must hold to be left out
ARTEFACT_DENSITY = 2.5  # ... at this many times their share of the variance
ARTEFACT_R2 = 1 / 3  # ... with this much LD between the strongest, over the whole cohort
HOTSPOT_DENSITY = 15.0  # ... or, without that LD, at this density. Two crosses stay below it.
FALSE_DISCOVERIES = 0.05  # among scattered variants that are left out
# In a cross of two lines an allele is fixed, give or take stray members, or else near one half.
CROSS_STRAY, CROSS_HALF = 0.1, 0.3  # minor allele frequencies
CROSS_BETWEEN = 0.15  # of its diversity may lie between them; drift leaves a third there
CROSS_FIXED = 1 / 6  # of the variants, even of those chosen because they vary among the parents
CROSS_SIZE = 10
NO_GAP = 4.0  # d' below which two clusters are reported as cuts through a cline
INTERMEDIATE_MARGIN = 0.5  # nearer to the midpoint between two clusters than to its own centre
