//! Expressions as text that the parser reads back, or as LaTeX.

use std::f64::consts::PI;

use super::latex;
use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// A part that is used twice and is longer than this gets a name, so the text stays about as
/// large as the graph.
const MAX_REPEATED: usize = 80;

/// A textbook's system is smaller than this, and reads better without such names.
const MAX_PARTS_IN_FULL: usize = 800;
/// Nothing grows longer than this without a name, so that no line is unreadable.
const MAX_OPERAND: usize = 600;

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Text,
    Latex,
}

/// How tightly a piece of text binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Power,
    Atom,
}

#[derive(Clone)]
pub(super) struct Text(pub String, pub Binding);

impl Text {
    fn at_least(self, needed: Binding) -> String {
        if self.1 >= needed { self.0 } else { format!("({})", self.0) }
    }
}

/// The text of a set of expressions, and of the long parts that they share.
pub struct Printer {
    texts: ExprMap<Text>,
    /// Names for the shared parts, each defined in terms of earlier ones.
    pub intermediates: Vec<(String, String)>,
}

impl Printer {
    pub fn new(graph: &Graph, roots: &[Expr], notation: Notation) -> Self {
        let given = roots;
        let roots = &graph.as_typed(given);
        let nodes = graph.reachable(roots);
        let mut uses = ExprMap::<usize>::default();
        for a in nodes.iter().flat_map(|(_, node)| node.operands()) {
            *uses.entry(a).or_default() += 1;
        }
        let names: Vec<String> = nodes.iter().filter_map(|&(e, _)| graph.name(e)).collect();
        let is_taken = |prefix: &str| {
            let is_numbered = |rest: &str| rest.trim_matches(['_', '\'']).parse::<u64>().is_ok();
            names.iter().any(|name| name.strip_prefix(prefix).is_some_and(is_numbered))
        };
        let prefix =
            (1..).map(|length| "w".repeat(length)).find(|prefix| !is_taken(prefix)).unwrap_or_default();
        let (describe, stretch): (Describe, _) =
            if notation == Notation::Latex { (latex::describe, 2) } else { (describe, 1) };
        let is_large = nodes.len() > MAX_PARTS_IN_FULL;
        let is_root: ExprSet = roots.iter().copied().collect();
        let mut printer = Self { texts: ExprMap::default(), intermediates: Vec::new() };
        for (e, node) in nodes {
            // Taking a text that has no other user keeps long sums linear in time and memory.
            let mut text = describe(graph, e, node, &mut |a| match uses[&a] {
                1 if !is_root.contains(&a) => printer.texts.remove(&a).expect("operands come first"),
                _ => printer.texts[&a].clone(),
            });
            let longest = match uses.get(&e) {
                Some(2..) if is_large => MAX_REPEATED,
                Some(_) => MAX_OPERAND,
                _ => usize::MAX,
            };
            if text.0.len() / stretch > longest && !matches!(node, Node::Symbol(_)) {
                let name = format!("{prefix}{}", printer.intermediates.len() + 1);
                let name = if notation == Notation::Latex { latex::latex_name(&name) } else { name };
                printer.intermediates.push((name.clone(), text.0));
                text = Text(name, Binding::Atom);
            }
            printer.texts.insert(e, text);
        }
        let texts =
            given.iter().zip(roots).map(|(&root, typed)| (root, printer.texts[typed].clone())).collect();
        Self { texts, ..printer }
    }

    /// The text of one of the roots.
    pub fn text(&self, root: Expr) -> &str {
        &self.texts[&root].0
    }
}

type Describe = fn(&Graph, Expr, Node, &mut dyn FnMut(Expr) -> Text) -> Text;

/// A coefficient as the fraction that a textbook would print, if it is one.
pub(super) fn fraction(graph: &Graph, e: Expr) -> Option<(f64, f64)> {
    let value = graph.value(e).filter(|value| value.fract() != 0.0 && *value > 0.0)?;
    let over = |below: f64| ((value * below).round(), below);
    let fits = |&(above, below): &(f64, f64)| above <= 9.0 && (above / below - value).abs() <= 1e-15 * value;
    [2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 24.0].map(over).into_iter().find(fits)
}

pub(super) fn number(value: f64) -> Text {
    // Fifteen digits hide the rounding of folded constants: 0.3, not 0.30000000000000004.
    let size: f64 = format!("{:.14e}", value.abs()).parse().unwrap_or(value.abs());
    let digits = match size {
        _ if value.abs() == PI => "pi".to_owned(),
        0.0 | 1e-5..1e15 => format!("{size}"),
        _ => format!("{size:e}"),
    };
    if value < 0.0 { Text(format!("-{digits}"), Binding::Sum) } else { Text(digits, Binding::Atom) }
}

fn describe(graph: &Graph, e: Expr, node: Node, text: &mut dyn FnMut(Expr) -> Text) -> Text {
    use Binding::*;
    match node {
        Node::Number(bits) => number(f64::from_bits(bits)),
        Node::Symbol(_) => Text(graph.name(e).unwrap_or_default(), Atom),
        Node::Unary(Unary::Neg, a) => Text(format!("-{}", text(a).at_least(Product)), Sum),
        Node::Unary(Unary::Not, a) => Text(format!("not {}", text(a).at_least(Not)), Not),
        Node::Unary(Unary::Bessel(order), a) => Text(format!("besselj({order}, {})", text(a).0), Atom),
        Node::Unary(op, a) => Text(format!("{}({})", op.name(), text(a).0), Atom),
        Node::Lookup(index, a) => Text(format!("{}({})", graph.staircase(index).name, text(a).0), Atom),
        Node::Entry(offset, _, step) => {
            let name = graph.batch().map_or("", |batch| batch.name(offset));
            Text(format!("{name}({})", text(step).0), Atom)
        }
        Node::Power(a, n) => Text(format!("{}^{n}", text(a).at_least(Atom)), Power),
        Node::Select(c, a, b) => Text(format!("if({}, {}, {})", text(c).0, text(a).0, text(b).0), Atom),
        Node::Binary(op, a, b) => {
            if let (Binary::Mul, Some((above, below))) = (op, fraction(graph, a)) {
                return Text(format!("{above}/{below}*{}", text(b).at_least(Product)), Product);
            }
            let (space, binding, left, right) = match op {
                Binary::Add | Binary::Sub => (" ", Sum, Sum, Product),
                Binary::Mul => ("", Product, Product, Product),
                Binary::Div => ("", Product, Product, Power),
                Binary::Pow => ("", Power, Atom, Atom),
                Binary::Less | Binary::LessEqual => (" ", Comparison, Sum, Sum),
                Binary::And => (" ", And, And, And),
                Binary::Or => (" ", Or, Or, Or),
                _ => return Text(format!("{}({}, {})", op.name(), text(a).0, text(b).0), Atom),
            };
            let mut joined = text(a).at_least(left);
            joined.extend([space, op.name(), space, &text(b).at_least(right)]);
            Text(joined, binding)
        }
    }
}
