//! A generator of facts and safe rules whose closures are finite.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rgr_rules::{Atom, Rule};

const PREDICATES: [(&str, usize); 10] = [
    ("p", 2),
    ("q", 2),
    ("r", 2),
    ("s", 2),
    ("a", 1),
    ("b", 1),
    ("c", 1),
    ("z", 0),
    ("t", 3),
    ("w", 5),
];

const NAMES: [&str; 7] = ["ann", "1", "2", "bob", "02", "10", "-3"];

/// Names of every kind, in rule syntax. Twice the large integer overflows.
const TYPED_NAMES: [&str; 10] = [
    "true",
    "\"false\"^^xsd:boolean",
    "\"2020-01-31\"",
    "\"2019-12-01\"^^xsd:date",
    "ann",
    "2.50",
    "\"1\"^^xsd:int",
    "5000000000000000000",
    "-0.5",
    "2.0",
];

pub struct Generator {
    rng: Xoshiro256PlusPlus,
    predicates: &'static [(&'static str, usize)],
    names: &'static [&'static str],
    arithmetic: bool,
    has_typed_names: bool,
}

impl Generator {
    /// `seed` also selects a subset of the language, so that every row type is tested.
    pub fn new(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let predicates = &PREDICATES[..*[2, 4, 7, 8, 9, 10].choose(&mut rng).unwrap()];
        // A small set of names makes joins non-empty.
        let names = &NAMES[rng.random_range(0..4)..][..rng.random_range(3..=4)];
        let has_typed_names = seed % 5 >= 3;
        let names = if has_typed_names {
            &TYPED_NAMES[rng.random_range(0..9).min(6)..][..4]
        } else {
            names
        };
        let arithmetic = rng.random_bool(if has_typed_names { 0.8 } else { 0.4 });
        Self { predicates, names, arithmetic, has_typed_names, rng }
    }

    pub fn sample_bool(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn sample_index(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    pub fn choose_item<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.sample_index(items.len())].clone()
    }

    pub fn generate_fact(&mut self) -> Atom {
        self.generate_atom(|random| random.choose_item(random.names).into()).parse().unwrap()
    }

    fn generate_atom(&mut self, mut term: impl FnMut(&mut Self) -> String) -> String {
        let (name, arity) = self.choose_item(self.predicates);
        format!("{name}({})", (0..arity).map(|_| term(self)).collect::<Vec<_>>().join(", "))
    }

    /// One of `variables`, or a constant with probability 0.1.
    fn generate_bound_term(&mut self, variables: &[&str]) -> String {
        let constant = variables.is_empty() || self.sample_bool(0.1);
        self.choose_item(if constant { self.names } else { variables }).into()
    }

    pub fn generate_rule(&mut self) -> Rule {
        let (mut body, mut bound) = (Vec::new(), Vec::new());
        for _ in 0..self.choose_item(&[1, 1, 1, 2, 2, 2, 3, 4]) {
            body.push(self.generate_atom(|random| match random.sample_index(14) {
                0 => "_".into(),
                1 => random.choose_item(random.names).into(),
                _ => {
                    bound.push(random.choose_item(&["X", "Y", "Z", "X", "Y", "Z", "W"]));
                    bound[bound.len() - 1].into()
                }
            }));
        }
        if self.arithmetic && self.sample_bool(0.3) {
            let [left, right] = [(); 2].map(|()| self.generate_bound_term(&bound));
            // Products of decimals would make the closure infinite.
            let operators = &["+", "-", "*", "/"][..if self.has_typed_names { 2 } else { 4 }];
            body.push(format!("N = ({left} {} {right}) mod 3", self.choose_item(operators)));
            bound.push("N");
        }
        while self.sample_bool(0.2) {
            let [left, right] = [(); 2].map(|()| self.generate_bound_term(&bound));
            // The oracle does not model equations with an overflowed result.
            let start = if self.has_typed_names && (left == "N" || right == "N") { 3 } else { 0 };
            let comparisons = ["!=", "!=", "=", "<", "<=", ">", ">=", "@<", "@>="];
            body.push(format!("{left} {} {right}", self.choose_item(&comparisons[start..])));
        }
        while self.sample_bool(0.2) {
            let atom = self.generate_atom(|r| {
                if r.sample_bool(0.25) { "_".into() } else { r.generate_bound_term(&bound) }
            });
            body.push(format!("not {atom}"));
        }
        let aggregates = self.arithmetic && self.sample_bool(0.25);
        let head = self.generate_atom(|random| match random.sample_index(10) {
            0 if aggregates => "count(_)".into(),
            1..5 if aggregates => {
                // The oracle does not model a sum of undefined results.
                let term = random.generate_bound_term(&bound);
                let functions = &["sum", "count", "min", "max"][usize::from(term == "N")..];
                format!("{}({term})", random.choose_item(functions))
            }
            _ => random.generate_bound_term(&bound),
        });
        format!("{head} :- {}", body.join(", ")).parse().unwrap()
    }

    /// A path of `p` and `q` from `X` to `Y`. It may have distinct variables, or a chord.
    pub fn generate_path_rule(&mut self) -> Rule {
        let mut variables = vec!["X"];
        variables.extend(&["A", "B", "C", "D"][..self.sample_index(5)]);
        variables.push("Y");
        let mut steps: Vec<[&str; 2]> =
            variables.windows(2).map(|pair| [pair[0], pair[1]]).collect();
        while self.sample_bool(0.3) {
            steps.push([self.choose_item(&variables), self.choose_item(&variables)]);
        }
        let mut atom = |[from, to]: [&str; 2]| {
            Atom::from_variables(
                self.choose_item(&["p", "q"]),
                self.choose_item(&[[from, to], [to, from]]),
            )
        };
        let rule = Rule::new(atom(["X", "Y"]), steps.into_iter().map(atom));
        if self.sample_bool(0.7) { rule.with_distinct_variables() } else { rule }
    }

    /// An edge of `p` or `q` in a graph with a hub.
    pub fn generate_edge(&mut self) -> Atom {
        let pair = [(); 2].map(|()| format!("e{}", self.sample_index(11).saturating_sub(2)));
        Atom::from_constants(self.choose_item(&["p", "q"]), pair)
    }
}
