//! A line chart, as SVG.

use crate::plot::{FONT, load_font};
use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::ops::Range;

pub(super) const SIZE: (u32, u32) = (500, 280);
const PALETTE: [u32; 12] = [
    0x1f6fb4, 0xe8710a, 0x2a9d4b, 0xd1343a, 0x8a5cc2, 0x8c5a44, 0xd96ab8, 0x69737d, 0xa5a51c, 0x14aebf,
    0x16325c, 0xf0b323,
];

#[derive(Clone)]
pub struct Series {
    pub name: String,
    pub points: Vec<(f64, f64)>,
    /// The low and the high edge of a band around each point, or nothing.
    pub band: Vec<(f64, f64)>,
}

/// Its legend is left to the page, which has the room for long names.
pub struct Chart {
    pub x_label: String,
    pub y_label: String,
    pub series: Vec<Series>,
}

pub(super) fn span(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    let margin =
        if high - low > 1e-9 * high.abs() { margin * (high - low) } else { 0.05 * high.abs().max(1.0) };
    low - margin..high + margin
}

/// The two axes that show all of some charts.
pub(super) fn spans(charts: &[&Chart]) -> [Range<f64>; 2] {
    let series = || charts.iter().flat_map(|chart| &chart.series);
    let points = || series().flat_map(|series| &series.points);
    let edges = series().flat_map(|series| &series.band).flat_map(|&(low, high)| [low, high]);
    [span(points().map(|point| point.0), 0.0), span(points().map(|point| point.1).chain(edges), 0.04)]
}

/// A number on an axis.
pub(super) fn tick(x: &f64) -> String {
    if x.abs() < 1e7 { format!("{}", (x * 1e6).round() / 1e6 + 0.0) } else { format!("{x:.1e}") }
}

/// The pixels between two dashes.
pub(super) const GAP: i32 = 3;

/// A series' colour, and the length of its dashes. Those grow each time that the colours come round.
pub(super) fn style(series: usize) -> (RGBColor, Option<i32>) {
    let [_, red, green, blue] = PALETTE[series % PALETTE.len()].to_be_bytes();
    let round = (series / PALETTE.len()) as i32;
    (RGBColor(red, green, blue), (round > 0).then_some(4 * round - 1))
}

impl Chart {
    /// The colour of a series, as CSS writes it.
    pub fn colour(series: usize) -> String {
        format!("#{:06x}", PALETTE[series % PALETTE.len()])
    }

    /// There must be a point, and every number must be finite.
    pub fn svg(&self) -> Result<String> {
        load_font()?;
        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        self.draw(&page, spans(&[self]))?;
        page.present()?;
        drop(page);
        Ok(svg)
    }

    pub(super) fn draw(
        &self,
        page: &DrawingArea<SVGBackend, Shift>,
        [xs, ys]: [Range<f64>; 2],
    ) -> Result<()> {
        let mut chart = ChartBuilder::on(page)
            .margin(6)
            .margin_right(24)
            .x_label_area_size(40)
            .y_label_area_size(64)
            .build_cartesian_2d(xs, ys)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(6)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, 15));
        mesh.x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .draw()?;
        for (place, series) in self.series.iter().enumerate() {
            let (colour, dash) = style(place);
            let both = || series.points.iter().zip(&series.band);
            let outline: Vec<_> = both()
                .map(|(at, band)| (at.0, band.0))
                .chain(both().rev().map(|(at, band)| (at.0, band.1)))
                .collect();
            chart.draw_series((!outline.is_empty()).then(|| Polygon::new(outline, colour.mix(0.12))))?;
            let (points, stroke) = (series.points.iter().copied(), colour.stroke_width(2));
            match dash {
                Some(dash) => chart.draw_series(DashedLineSeries::new(points, dash, GAP, stroke))?,
                None => chart.draw_series(LineSeries::new(points, stroke))?,
            };
            chart.draw_series(
                series
                    .points
                    .iter()
                    .filter(|_| series.points.len() <= 10)
                    .map(|&at| Circle::new(at, 3, colour.filled())),
            )?;
        }
        Ok(())
    }
}
