//! Running a test on random cases of every kind of model.

use rgr::{Model, Triple};
use rgr_tensor::{SeededRng, create_rng};

use crate::random::{generate_facts, generate_paper_model, use_current_thread_only};
use crate::random_path::{Families, generate_path_variant, run_for_path_variants};

/// A path model that names no entity and has no denial rules.
pub fn generate_path_model(rng: &mut SeededRng) -> Model {
    generate_path_variant(rng, Families { has_constants: false, has_conflicts: false }).0
}

/// Runs a test on `case_count` seeded cases of each preset, without constants and denial rules.
pub fn run_for_both_presets(
    case_count: u64,
    mut test: impl FnMut(&Model, Vec<Triple<'static>>, &mut SeededRng),
) {
    use_current_thread_only();
    for (seed, preset) in (0..case_count).flat_map(|seed| [(seed, 0), (seed, 1)]) {
        println!("seed {seed}, preset {preset}");
        let mut rng = create_rng(seed, preset);
        let model = if preset == 0 {
            generate_paper_model(&mut rng)
        } else {
            generate_path_model(&mut rng)
        };
        test(&model, generate_facts(&mut rng), &mut rng);
    }
}

/// As [`run_for_both_presets`], and then on path models with constants, denial rules or both.
pub fn run_for_all_models(
    case_count: u64,
    mut test: impl FnMut(&Model, Vec<Triple<'static>>, &mut SeededRng),
) {
    run_for_both_presets(case_count, &mut test);
    run_for_path_variants(case_count / 2, |case, rng| {
        if case.families.has_constants || case.families.has_conflicts {
            test(&case.model, case.facts.clone(), rng);
        }
    });
}
