"""Boolean matrix factorization: A ≈ W ∘ H, on bit-packed matrices."""
