//! A small chart made of layers, as SVG. It holds no words, so a page names its axes and its colours.

use crate::chart::{span, tick};
use crate::plot::{FONT, load_font};
use anyhow::Result;
use plotters::prelude::*;
use std::ops::Range;

/// A longer line keeps only the least and the greatest of each run of points, and so about this many.
const MOST_POINTS: usize = 400;

/// A point that is not finite ends its line, and is left out of anything else.
pub enum Shape {
    Line(Vec<(f64, f64)>),
    /// A line with a dot on each point.
    Curve(Vec<(f64, f64)>),
    /// Each x, with the low and the high edge there.
    Band(Vec<(f64, [f64; 2])>),
    /// Each with its radius in pixels.
    Dots(Vec<((f64, f64), u32)>),
    /// A dashed line across the chart at this y.
    Level(f64),
    /// An upright strip between these two x.
    Strip([f64; 2]),
    /// A rectangle, by two opposite corners.
    Region([(f64, f64); 2]),
}

/// A shape and its colour, as `0xRRGGBB`.
pub struct Layer(pub Shape, pub u32);

pub struct Sketch {
    /// In pixels.
    pub size: (u32, u32),
    /// The first lies at the back.
    pub layers: Vec<Layer>,
    /// Points that must be in view. With none, all layers are. Anything else is drawn at the edge.
    pub view: Vec<(f64, f64)>,
}

fn is_finite(point: &(f64, f64)) -> bool {
    point.0.is_finite() && point.1.is_finite()
}

impl Shape {
    /// A level's x is NaN, and so is a strip's y.
    pub fn points(&self) -> Vec<(f64, f64)> {
        match self {
            Self::Line(points) | Self::Curve(points) => points.clone(),
            Self::Band(edges) => edges.iter().flat_map(|&(x, ys)| ys.map(|y| (x, y))).collect(),
            Self::Dots(dots) => dots.iter().map(|dot| dot.0).collect(),
            Self::Level(y) => vec![(f64::NAN, *y)],
            Self::Strip(xs) => xs.map(|x| (x, f64::NAN)).to_vec(),
            Self::Region(corners) => corners.to_vec(),
        }
    }
}

/// The same line with fewer points, and with all its peaks.
fn thinned(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    if points.len() <= MOST_POINTS {
        return points.to_vec();
    }
    let extremes = |run: &[(f64, f64)]| {
        let by_height = |a: &(f64, f64), b: &(f64, f64)| a.1.total_cmp(&b.1);
        let [low, high] = [run.iter().copied().min_by(by_height), run.iter().copied().max_by(by_height)]
            .map(|point| point.expect("a run has a point"));
        if low.0 < high.0 { [low, high] } else { [high, low] }
    };
    points.chunks(points.len().div_ceil(MOST_POINTS / 2)).flat_map(extremes).collect()
}

fn axis(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let finite: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    if finite.is_empty() { 0.0..1.0 } else { span(finite.into_iter(), margin) }
}

impl Sketch {
    pub fn svg(&self) -> Result<String> {
        load_font()?;
        let all = || self.layers.iter().flat_map(|layer| layer.0.points()).collect();
        let view: Vec<(f64, f64)> = if self.view.is_empty() { all() } else { self.view.clone() };
        let has_dots = self.layers.iter().any(|layer| matches!(layer.0, Shape::Dots(_) | Shape::Curve(_)));
        let xs = axis(view.iter().map(|point| point.0), if has_dots { 0.05 } else { 0.0 });
        let ys = axis(view.iter().map(|point| point.1), 0.06);
        let inside = |(x, y): (f64, f64)| (x.clamp(xs.start, xs.end), y.clamp(ys.start, ys.end));

        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, self.size).into_drawing_area();
        let mut chart = ChartBuilder::on(&page)
            .margin(6)
            .margin_right(16)
            .x_label_area_size(20)
            .y_label_area_size(48)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(6)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.07))
            .label_style((FONT, 14));
        mesh.axis_style(BLACK.mix(0.4)).x_label_formatter(&tick).y_label_formatter(&tick).draw()?;

        for Layer(shape, colour) in &self.layers {
            let [_, red, green, blue] = colour.to_be_bytes();
            let colour = RGBColor(red, green, blue);
            match shape {
                Shape::Line(points) | Shape::Curve(points) => {
                    let end = points.iter().position(|point| !is_finite(point)).unwrap_or(points.len());
                    let line: Vec<_> = thinned(&points[..end]).into_iter().map(inside).collect();
                    let width = if end > MOST_POINTS / 2 { 1 } else { 2 };
                    let dots = line.iter().filter(|_| end == 1 || matches!(shape, Shape::Curve(_)));
                    chart.draw_series(dots.map(|&at| Circle::new(at, 3, colour.filled())))?;
                    chart.draw_series(LineSeries::new(line, colour.stroke_width(width)))?;
                }
                Shape::Band(edges) => {
                    let edge = |side: usize| edges.iter().map(move |&(x, ys)| (x, ys[side]));
                    let outline: Vec<_> =
                        edge(0).chain(edge(1).rev()).filter(is_finite).map(inside).collect();
                    chart.draw_series([Polygon::new(outline, colour.mix(0.16))])?;
                }
                Shape::Dots(dots) => {
                    let dots = dots.iter().filter(|dot| is_finite(&dot.0));
                    chart.draw_series(
                        dots.map(|&(at, size)| Circle::new(inside(at), size, colour.mix(0.6).filled())),
                    )?;
                }
                Shape::Level(y) if y.is_finite() => {
                    let ends = [xs.start, xs.end].map(|x| inside((x, *y)));
                    chart.draw_series(DashedLineSeries::new(ends, 10, 6, colour.stroke_width(2)))?;
                }
                Shape::Strip([from, to]) => {
                    let corners = [(*from, ys.start), (*to, ys.end)];
                    chart.draw_series([Rectangle::new(corners.map(inside), colour.mix(0.4).filled())])?;
                }
                Shape::Region(corners) if corners.iter().all(is_finite) => {
                    chart.draw_series([Rectangle::new(corners.map(inside), colour.mix(0.1).filled())])?;
                }
                Shape::Level(_) | Shape::Region(_) => {}
            }
        }
        page.present()?;
        drop((chart, page));
        Ok(svg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_thinned_but_keeps_its_peaks() {
        let points: Vec<_> =
            (0..5000).map(|i| (f64::from(i), f64::from(i == 1234) - f64::from(i == 77))).collect();
        let kept = thinned(&points);
        assert!(kept.len() <= MOST_POINTS && kept.contains(&(1234.0, 1.0)) && kept.contains(&(77.0, -1.0)));
        assert!(kept.is_sorted_by(|a, b| a.0 <= b.0));
    }

    #[test]
    fn numbers_that_are_not_finite_are_left_out() {
        let line = Shape::Line(vec![(0.0, 1.0), (1.0, 3e38), (2.0, f64::NAN), (3.0, f64::INFINITY)]);
        let band = Shape::Band(vec![(0.0, [f64::NAN; 2])]);
        for shapes in [vec![line, Shape::Level(f64::NAN)], vec![band, Shape::Line(Vec::new())], Vec::new()] {
            let layers = shapes.into_iter().map(|shape| Layer(shape, 0)).collect();
            let svg = Sketch { size: (300, 200), layers, view: Vec::new() }.svg().unwrap();
            assert!(svg.contains("</svg>") && !svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}
