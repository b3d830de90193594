//! Seeded random numbers.

use rand::SeedableRng;

/// The random number generator of all training. Its output is the same on every platform.
pub type SeededRng = rand_xoshiro::Xoshiro256PlusPlus;

/// Creates a generator for `seed`. Each value of `stream` gives an independent one.
pub fn create_rng(seed: u64, stream: u64) -> SeededRng {
    SeededRng::seed_from_u64(seed ^ stream.wrapping_mul(0xD134_2543_DE82_EF95))
}
