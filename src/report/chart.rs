//! Line charts in SVG.

use std::ops::Range;

use maud::{Markup, html};

/// The pixel coordinates of the plot area along each axis.
const X_RANGE: Range<f64> = 46.0..346.0;
const Y_RANGE: Range<f64> = Range { start: 200.0, end: 10.0 };
/// A longer series is downsampled to at most this many points.
const MAX_POINTS: usize = 400;
/// A series of at most this many points gets a marker on each.
const MAX_MARKERS: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
}

pub(super) struct Series {
    pub name: &'static str,
    pub points: Vec<Point>,
}

pub(super) struct Chart {
    pub title: &'static str,
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub series: Vec<Series>,
    pub caption: String,
}

/// Returns round numbers from 0 to at least the maximum of `values`.
fn compute_ticks(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let maximum = values.fold(0.0, f64::max);
    let maximum = if maximum > 0.0 && maximum.is_finite() { maximum } else { 1.0 };
    let unit = 10_f64.powf((maximum / 5.0).log10().floor());
    let mut steps = [unit, 2.0 * unit, 5.0 * unit].into_iter();
    let step = steps.find(|step| maximum / step <= 6.0).unwrap_or(10.0 * unit);
    (0..=(maximum / step - 1e-9).ceil() as u32).map(|index| f64::from(index) * step).collect()
}

/// Maps `value` to a pixel coordinate in `range`, rounded to one decimal.
fn scale_value(value: f64, ticks: &[f64], Range { start, end }: Range<f64>) -> f64 {
    (10.0 * (start + (end - start) * value / ticks[ticks.len() - 1])).round() / 10.0
}

impl Chart {
    pub fn render_svg(mut self) -> Markup {
        self.series.retain(|series| !series.points.is_empty());
        let points = self.series.iter().flat_map(|series| &series.points);
        let x_ticks = compute_ticks(points.clone().map(|point| point.x));
        let y_ticks = compute_ticks(points.map(|point| point.y));
        let scale_x = |value| scale_value(value, &x_ticks, X_RANGE);
        let scale_y = |value| scale_value(value, &y_ticks, Y_RANGE);
        html! {
            figure {
                h3 { (self.title) }
                svg viewBox="0 0 360 236" role="img" aria-label=(self.title) {
                    @for &tick in &x_ticks { text.faint x=(scale_x(tick)) y="215" { (tick as f32) } }
                    @for &tick in &y_ticks {
                        line.grid x1=(X_RANGE.start) x2=(X_RANGE.end) y1=(scale_y(tick)) y2=(scale_y(tick)) {}
                        text.faint.end x="41" y=(scale_y(tick) + 4.0) { (tick as f32) }
                    }
                    text x="196" y="232" { (self.x_label) }
                    text transform="translate(11 105) rotate(-90)" { (self.y_label) }
                    @for (index, Series { points, .. }) in self.series.iter().enumerate() {
                        g class={ "series" (index) } {
                            @let sample = points.iter().rev().step_by(points.len().div_ceil(MAX_POINTS));
                            polyline points={ @for point in sample { (scale_x(point.x)) "," (scale_y(point.y)) " " } } {}
                            @if points.len() <= MAX_MARKERS { @for point in points { circle cx=(scale_x(point.x)) cy=(scale_y(point.y)) r="3" {} } }
                        }
                    }
                }
                p.legend { @for (index, series) in self.series.iter().enumerate() { span { i class={ "series" (index) } {} (series.name) } } }
                figcaption { (self.caption) }
            }
        }
    }
}
