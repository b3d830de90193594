//! An explanation in SVG. The subject and the object are vertical lines. The explained fact is the
//! first row between them, and each path of facts that supports or contradicts it is another.

use maud::{Markup, html};
use rgr_bridge::{Explanation, PredictionStatus};
use rgr_formats::Labels;
use rgr_graph::{MAX_PATH_LENGTH, Triple};

use super::evidence::{Node, RuleMatch, get_nodes};

/// The maximum number of rows under the explained fact. The text beside the drawing has all facts.
const MAX_ROW_COUNT: usize = 8;
const WIDTH: f64 = 520.0;
/// The horizontal distance from the edge of the drawing to the line of the subject or the object.
const MARGIN: f64 = 8.0;
const FIRST_ROW_Y: f64 = 44.0;
const ROW_HEIGHT: f64 = 46.0;
/// The mean width of a character, from which the length of a label is limited.
const CHARACTER_WIDTH: f64 = 6.2;

/// A path, in which fact `i` connects the nodes `i` and `i + 1` in either direction.
struct Path<'a> {
    nodes: Vec<Node<'a>>,
    facts: Vec<Triple<'a>>,
}

/// Shortens a name that is wider than `width` to its last IRI or path segment, truncated.
fn shorten_name(name: &str, width: f64) -> String {
    let max_length = (width / CHARACTER_WIDTH) as usize;
    let segment = name.rsplit(['/', '#', ':']).find(|segment| !segment.is_empty());
    let segment = segment.filter(|_| name.chars().count() > max_length && !name.contains(' '));
    let segment = segment.unwrap_or(name);
    match segment.char_indices().nth(max_length) {
        Some((end, _)) => format!("{}…", &segment[..end]),
        None => segment.into(),
    }
}

/// Partitions `facts` into paths that start at `subject` or end at `object` where possible.
fn split_into_paths<'a>(facts: &[Triple<'a>], [subject, object]: [Node<'a>; 2]) -> Vec<Path<'a>> {
    let (mut remaining, mut paths) = (facts.to_vec(), Vec::new());
    let find_incident =
        |facts: &[Triple], node| facts.iter().position(|&fact| get_nodes(fact).contains(&node));
    while let Some(&first) = remaining.first().filter(|_| paths.len() < MAX_ROW_COUNT) {
        let start =
            [subject, object].into_iter().find(|&it| find_incident(&remaining, it).is_some());
        let start = start.unwrap_or(get_nodes(first)[0]);
        let (mut path, mut current) = (Path { nodes: vec![start], facts: Vec::new() }, start);
        while let Some(index) = find_incident(&remaining, current) {
            let fact = remaining.remove(index);
            let [source, target] = get_nodes(fact);
            current = if source == current { target } else { source };
            path.nodes.push(current);
            path.facts.push(fact);
            let is_terminal = current.is_class || current == subject || current == object;
            if is_terminal || path.facts.len() == MAX_PATH_LENGTH {
                break;
            }
        }
        if start == object && start != subject {
            path.nodes.reverse();
            path.facts.reverse();
        }
        paths.push(path);
    }
    paths
}

/// Draws a path at y = 0. `arguments` are the subject and the object of the explained fact.
fn draw_path(
    Path { nodes, facts }: &Path,
    arguments: [Node; 2],
    rule_match: Option<RuleMatch>,
    labels: &Labels,
) -> Markup {
    let is_attached = [nodes[0] == arguments[0], nodes[facts.len()] == arguments[1]];
    // An end that is not on a vertical line leaves part of a step for its label.
    let [left_gap, right_gap] = is_attached.map(|is_attached| if is_attached { 0.0 } else { 0.6 });
    let step = (WIDTH - 2.0 * MARGIN) / (facts.len() as f64 + left_gap + right_gap);
    let get_x = |index: usize| (MARGIN + step * (index as f64 + left_gap)).round();
    html! {
        @for (index, &fact) in facts.iter().enumerate() {
            @let (left, right) = (get_x(index), get_x(index + 1));
            @let (tip, direction) = if get_nodes(fact)[0] == nodes[index] { (right, 1) } else { (left, -1) };
            g {
                title { (labels.get_triple(fact).join(" ")) }
                line x1=(left) x2=(right) {}
                polygon points="-5,0 -14,-4 -14,4" transform=(format!("translate({tip}) scale({direction})")) {}
                text.relation x=((left + right) / 2.0) y="-7" { (shorten_name(labels.get(fact[1]), step - 16.0)) }
            }
        }
        @for (index, &node) in nodes.iter().enumerate() {
            @let x = get_x(index);
            @if rule_match.is_some_and(|it| it.is_constant(node)) { rect.constant x=(x - 5.0) y="-5" width="10" height="10" {} }
            @else { circle cx=(x) r="4" {} }
            @if !(index == 0 && is_attached[0] || index == facts.len() && is_attached[1]) {
                text x=(x) y="17" { (shorten_name(labels.get(node.name), step - 8.0)) }
            }
        }
    }
}

/// Draws the facts of the reasons, and one fact of each of the first `conflict_count` conflicts.
/// An explanation without reasons shows the facts of its rule instead.
pub(super) fn draw_explanation(
    explanation: &Explanation,
    conflict_count: usize,
    labels: &Labels,
) -> Markup {
    let mut matches = Vec::from_iter(explanation.reasons.iter().map(RuleMatch::from_reason));
    if matches.is_empty() && explanation.status != PredictionStatus::Given {
        matches.push(RuleMatch::from_certificate(explanation));
    }
    let conflicts =
        explanation.split_conflicts(conflict_count).0.into_iter().map(RuleMatch::from_reason);
    matches.extend(conflicts.map(|it| RuleMatch { facts: it.facts.get(..1).unwrap_or(&[]), ..it }));

    let arguments = get_nodes(explanation.triple);
    let head = Path { nodes: arguments.into(), facts: vec![explanation.triple] };
    let mut rows = vec![("explained", draw_path(&head, arguments, None, labels))];
    for rule_match in matches {
        let class = if rule_match.rule.is_constraint() { "conflict" } else { "reason" };
        let paths = split_into_paths(rule_match.facts, arguments);
        rows.extend(
            paths.iter().map(|it| (class, draw_path(it, arguments, Some(rule_match), labels))),
        );
    }
    rows.truncate(1 + MAX_ROW_COUNT);
    let get_y = |row: usize| FIRST_ROW_Y + ROW_HEIGHT * row as f64;
    let height = get_y(rows.len() - 1) + 24.0;
    html! {
        svg viewBox=(format!("0 0 {WIDTH} {height}")) role="img" aria-label="The facts that support or contradict this fact" {
            @for (node, (x, anchor)) in arguments.iter().zip([(MARGIN, "start"), (WIDTH - MARGIN, "end")]) {
                line.argument x1=(x) x2=(x) y1="22" y2=(height - 12.0) {}
                text class={ "argument " (anchor) } x=(x) y="14" { (shorten_name(labels.get(node.name), 0.4 * WIDTH)) }
            }
            @for (index, (class, row)) in rows.iter().enumerate() { g class=(class) transform=(format!("translate(0 {})", get_y(index))) { (row) } }
        }
    }
}
