"""Where LD blocks lie: band LD, adjacency-constrained Ward, the choice of cut."""
