//! The abstract syntax tree of rules.

use serde::{Deserialize, Serialize};

/// The predicate of the head of a constraint.
const CONTRADICTION: &str = "false";

/// `head :- body`, or a fact if the body is empty.
///
/// ```
/// use rgr_rules::{Atom, Rule};
///
/// let head = Atom::from_variables("spouse", ["X", "Y"]);
/// let rule = Rule::new(head, [Atom::from_variables("spouse", ["Y", "X"])]);
/// assert_eq!(rule.to_string(), "spouse(X, Y) :- spouse(Y, X).");
/// assert_eq!(rule.to_string().parse(), Ok(rule));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// The finite number before `::`. Datalog ignores it.
    pub weight: Option<f64>,
    /// The atom that the rule derives.
    pub head: Atom,
    /// The conjunction of literals that implies the head.
    pub body: Vec<Literal>,
}

/// A predicate with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Atom {
    /// The predicate's name, without brackets or escapes.
    pub predicate: String,
    /// The arguments: one for a type, two for a relation.
    pub terms: Vec<Term>,
}

/// An argument of an atom, or an operand of a comparison.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Term {
    /// A variable, without any `?`.
    Variable(String),
    /// A name, without quotes or escapes. Numbers are names too, so `007` stays `007`. A typed
    /// or tagged literal has the name that it has in a graph.
    Constant(String),
    /// `_`, which matches anything.
    Wildcard,
    /// Arithmetic on numbers, dates, times and durations.
    Arithmetic(Box<Term>, Operator, Box<Term>),
    /// An aggregate over the body's matches, as an argument of the head.
    Aggregate(Aggregate, Box<Term>),
}

/// A condition in a rule's body.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Literal {
    /// An atom.
    Positive(Atom),
    /// A negated atom.
    Negative(Atom),
    /// A comparison such as `X != Y`.
    Compare(Term, Comparison, Term),
}

macro_rules! define_symbol_enums {
    ($(#[$doc:meta] $name:ident { $($variant:ident $symbol:literal),* })*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[doc = concat!("`", $symbol, "`")] $variant),*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the token in the rule language.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $symbol),*
                }
            }
        }
    )*};
}

// The parser accepts the first symbol that matches, so `<=` must precede `<`.
define_symbol_enums! {
    /// A comparison operator.
    Comparison {
        Equal "=", NotEqual "!=", LessOrEqual "<=", Less "<", GreaterOrEqual ">=", Greater ">",
        PrecedesOrEqual "@<=", Precedes "@<", FollowsOrEqual "@>=", Follows "@>"
    }
    /// A binary arithmetic operator.
    Operator { Add "+", Subtract "-", Multiply "*", Divide "/", Remainder "mod" }
    /// An aggregate function.
    Aggregate { Count "count", Sum "sum", Min "min", Max "max" }
}

impl Rule {
    /// Creates a rule without a weight.
    pub fn new(head: Atom, body: impl IntoIterator<Item = impl Into<Literal>>) -> Self {
        Self { weight: None, head, body: body.into_iter().map(Into::into).collect() }
    }

    /// Creates the constraint `:- body`, which says that `body` never holds. Its head is `false()`.
    pub fn new_constraint(body: impl IntoIterator<Item = impl Into<Literal>>) -> Self {
        Self::new(Atom::new_contradiction(), body)
    }

    /// Whether this is a constraint, also called a denial rule.
    pub fn is_constraint(&self) -> bool {
        self.head.predicate == CONTRADICTION && self.head.terms.is_empty() && !self.body.is_empty()
    }

    /// Returns the rule with `weight`.
    pub fn with_weight(self, weight: f64) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Returns a copy of the rule without its weight.
    pub fn without_weight(&self) -> Self {
        Self { weight: None, ..self.clone() }
    }

    /// Iterates over the body atoms that are not negated.
    pub fn iter_positive_atoms(&self) -> impl Iterator<Item = &Atom> {
        self.body.iter().filter_map(|literal| match literal {
            Literal::Positive(atom) => Some(atom),
            _ => None,
        })
    }

    /// Collects the distinct variables in order of appearance, starting with the head.
    pub fn collect_variables(&self) -> Vec<&str> {
        let mut variables = Vec::new();
        for term in self.head.terms.iter().chain(self.body.iter().flat_map(Literal::iter_terms)) {
            term.visit_terms(&mut |subterm| match subterm {
                Term::Variable(name) if !variables.contains(&name.as_str()) => variables.push(name),
                _ => {}
            });
        }
        variables
    }

    /// Returns the rule with `X != Y` appended for every pair of its variables.
    pub fn with_distinct_variables(mut self) -> Self {
        let terms: Vec<_> = self.collect_variables().into_iter().map(Term::new_variable).collect();
        for (index, left) in terms.iter().enumerate() {
            let others = terms[index + 1..].iter().cloned();
            self.body.extend(others.map(|right| Literal::new_inequality(left.clone(), right)));
        }
        self
    }
}

impl Atom {
    /// Creates an atom with the arguments `terms`.
    pub fn new(predicate: impl Into<String>, terms: impl IntoIterator<Item = Term>) -> Self {
        Self { predicate: predicate.into(), terms: terms.into_iter().collect() }
    }

    pub(super) fn new_contradiction() -> Self {
        Self::new(CONTRADICTION, [])
    }

    /// Creates an atom whose arguments are `variables`.
    pub fn from_variables(
        predicate: impl Into<String>,
        variables: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self::new(predicate, variables.into_iter().map(Term::new_variable))
    }

    /// Creates a ground atom whose arguments are `constants`.
    pub fn from_constants(
        predicate: impl Into<String>,
        constants: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self::new(predicate, constants.into_iter().map(Term::new_constant))
    }
}

impl Term {
    /// Creates the variable `name`.
    pub fn new_variable(name: impl Into<String>) -> Self {
        Self::Variable(name.into())
    }

    /// Creates the constant `name`.
    pub fn new_constant(name: impl Into<String>) -> Self {
        Self::Constant(name.into())
    }

    /// Returns the name, if this is a constant.
    pub fn as_constant(&self) -> Option<&str> {
        match self {
            Self::Constant(name) => Some(name),
            _ => None,
        }
    }

    /// Calls `visitor` with this term and each of its subterms, in pre-order.
    pub fn visit_terms<'a>(&'a self, visitor: &mut impl FnMut(&'a Term)) {
        visitor(self);
        match self {
            Self::Arithmetic(a, _, b) => [a, b].iter().for_each(|term| term.visit_terms(visitor)),
            Self::Aggregate(_, inner) => inner.visit_terms(visitor),
            _ => {}
        }
    }
}

impl Literal {
    /// Creates `left != right`.
    pub fn new_inequality(left: Term, right: Term) -> Self {
        Self::Compare(left, Comparison::NotEqual, right)
    }

    /// Returns the atom, whether or not it is negated.
    pub fn as_atom(&self) -> Option<&Atom> {
        match self {
            Self::Positive(atom) | Self::Negative(atom) => Some(atom),
            Self::Compare(..) => None,
        }
    }

    /// Iterates over the atom's arguments, or the comparison's two operands.
    pub fn iter_terms(&self) -> impl Iterator<Item = &Term> {
        let (arguments, operands) = match self {
            Self::Positive(atom) | Self::Negative(atom) => (&atom.terms[..], None),
            Self::Compare(left, _, right) => (&[][..], Some([left, right])),
        };
        arguments.iter().chain(operands.into_iter().flatten())
    }
}

impl From<Atom> for Literal {
    fn from(atom: Atom) -> Self {
        Self::Positive(atom)
    }
}
