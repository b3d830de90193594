//! The ranking of held-out facts by relation, beside a frequency baseline.

use std::cmp::Reverse;

use maud::{Markup, html};
use rand::seq::IteratorRandom;
use rgr_bridge::{Error, Model, Predictor, RankingBreakdown, RankingComparison};
use rgr_formats::Labels;
use rgr_graph::{Fact, Triple};
use rgr_tensor::{Epoch, create_rng};

use super::chart::{Chart, Point, Series};
use super::curves::Curves;
use super::settings::Report;

/// The fraction of the graph that is hidden when no held-out facts are given.
const HIDDEN_FRACTION: f64 = 0.1;
/// The maximum number of hidden facts to rank and classify.
const MAX_HIDDEN_SAMPLE_SIZE: usize = 2000;

pub(super) fn render_accuracy(report: &Report, predictor: &Predictor) -> Result<Markup, Error> {
    let (model, graph) = (predictor.get_model(), predictor.get_graph());
    if !report.held_out.is_empty() {
        let given_count = report.held_out.iter().filter(|&&fact| graph.contains(fact)).count();
        let description = html! {
            "Measured on " (report.held_out.len()) " held-out facts."
            @if given_count > 0 { strong { " " (given_count) " of them are in the graph, so these results are too high." } }
        };
        let test = TestSet { predictor, facts: report.held_out, filter: report.filter };
        return render_results(report, predictor, test, description);
    }
    let is_hidden = |fact: Fact| fact.hash_to_unit_interval(report.seed) < HIDDEN_FRACTION;
    let hidden = graph.get_facts().iter().filter(|&fact| is_hidden(fact));
    let hidden = Vec::from_iter(hidden.map(|fact| graph.get_triple(fact)));
    let mut rng = create_rng(report.seed, 0);
    let sample = hidden.iter().copied().choose_multiple(&mut rng, MAX_HIDDEN_SAMPLE_SIZE);
    // The constants of a model include its training facts, and so the hidden ones.
    let visible = model.without_constants()?.on(&graph.filter_facts(|fact| !is_hidden(fact)))?;
    let description = html! {
        "A tenth of the graph was hidden, and " (sample.len()) " of those facts were predicted from the rest. That is optimistic for weights trained on this graph. "
        @if model.count_known_entities() > 0 {
            strong { "These results are of the model without its constants" } ", which include its training facts. "
        }
        "To measure the model on held-out facts, pass " code { "--rank FILE" } "."
    };
    let test = TestSet { predictor: &visible, facts: &sample, filter: &hidden };
    render_results(report, predictor, test, description)
}

/// True facts outside the graph of `predictor`: `facts` are measured, and `filter` are not.
struct TestSet<'a> {
    predictor: &'a Predictor,
    facts: &'a [Triple<'a>],
    filter: &'a [Triple<'a>],
}

fn render_results(
    report: &Report,
    predictor: &Predictor,
    test: TestSet,
    description: Markup,
) -> Result<Markup, Error> {
    let ranking = (!test.facts.is_empty())
        .then(|| test.predictor.rank_by_relation(test.facts, test.filter))
        .transpose()?;
    let curves = match (report.labelled, test.facts) {
        ([], []) => None,
        ([], facts) => {
            Some(Curves::from_held_out(test.predictor, facts, test.filter, report.seed)?)
        }
        (labelled, _) => Some(Curves::from_labelled(predictor, labelled)?),
    };
    Ok(html! {
        p { (description) }
        @if let Some(ranking) = &ranking { (render_ranking(ranking, report.labels)) }
        div.charts { (render_loss_chart(predictor.get_model())) @if let Some(curves) = curves { (curves.render_charts()) } }
    })
}

fn render_ranking_row(name: Markup, comparison: &RankingComparison) -> Markup {
    let (model, baseline) = (comparison.model.average, comparison.baseline.average);
    html! {
        tr {
            td { (name) }
            td { (comparison.fact_count) }
            @for metric in [model.mrr, baseline.mrr, model.hits1, model.hits10] { td { (format!("{metric:.3}")) } }
            td.bars { @for (index, mrr) in [model.mrr, baseline.mrr].iter().enumerate() { span class={ "series" (index) } style=(format!("width:{:.1}%", 100.0 * mrr)) {} } }
        }
    }
}

fn render_ranking(
    RankingBreakdown { total, relations }: &RankingBreakdown,
    labels: &Labels,
) -> Markup {
    let mut relations = Vec::from_iter(relations);
    relations.sort_by_key(|(_, comparison)| Reverse(comparison.fact_count));
    html! {
        p.muted {
            "Filtered ranks of subjects and objects; a tie counts as its average rank. The baseline ranks an entity by its frequency in the relation."
            @if total.model.unranked_count > 0 { " " (total.model.unranked_count) " facts have an unknown name, and count as misses." }
        }
        div.scrollable {
            table {
                thead { tr {
                    @for heading in ["Relation", "Facts", "MRR", "Baseline MRR", "Hits@1", "Hits@10"] { th { (heading) } }
                    th.bars { p.legend { span { i.series0 {} "model" } span { i.series1 {} "baseline" } } }
                } }
                tbody {
                    (render_ranking_row(html! { strong { "All relations" } }, total))
                    @for (name, comparison) in relations { (render_ranking_row(html! { span title=(name) { (labels.get(name)) } }, comparison)) }
                }
            }
        }
    }
}

fn render_loss_chart(model: &Model) -> Markup {
    let epochs = &model.get_history().epochs;
    let collect_points = |loss: fn(&Epoch) -> Option<f64>| {
        epochs
            .iter()
            .filter_map(|epoch| Some(Point { x: epoch.number as f64, y: loss(epoch)? }))
            .collect()
    };
    let series = vec![
        Series { name: "training", points: collect_points(|epoch| Some(epoch.loss)) },
        Series { name: "validation", points: collect_points(|epoch| epoch.validation_loss) },
    ];
    Chart {
        title: "Loss",
        x_label: "epoch",
        y_label: "mean loss",
        series,
        caption: format!("The weights of epoch {} were kept.", model.get_history().best_epoch),
    }
    .render_svg()
}
