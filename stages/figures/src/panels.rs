//! Several charts over one legend, as a figure that stands alone.

use crate::Chart;
use crate::chart::{GAP, SIZE, spans, style};
use crate::plot::{FONT, load_font};
use anyhow::{Result, anyhow};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use svg2pdf::usvg;

/// The most panels side by side.
const ACROSS: usize = 3;
const TEXT_SIZE: u32 = 16;
/// In pixels: the height of a line of text, the length of a line's sample in the legend, and the space around it.
const LINE: u32 = 22;
const SAMPLE: u32 = 36;
const SPACE: u32 = 8;

/// The axes that have one range in all panels.
#[derive(Clone, Copy, Debug, Default)]
pub struct SharedAxes {
    pub x: bool,
    pub y: bool,
}

/// Charts with their titles. Each has the same series, though some may have no points in it.
pub struct Panels(pub Vec<(String, Chart)>);

impl Panels {
    /// Each chart must have a point, and every number must be finite.
    pub fn svg(&self, shared: SharedAxes) -> Result<String> {
        load_font()?;
        let font = (FONT, TEXT_SIZE).into_font();
        let names = self.0[0].1.series.iter().map(|series| &series.name).enumerate();
        let names: Vec<_> = names.filter(|(_, name)| !name.is_empty()).collect();
        let mut entry_width = 1;
        for (_, name) in &names {
            entry_width = entry_width.max(font.box_size(name)?.0 + SAMPLE + 4 * SPACE);
        }
        let across = self.0.len().min(ACROSS);
        let down = self.0.len().div_ceil(across);
        let (width, height) = ((across as u32 * SIZE.0).max(entry_width), down as u32 * (SIZE.1 + LINE));
        let entries_across = (width / entry_width).min(names.len() as u32).max(1);
        let legend_height = (names.len() as u32).div_ceil(entries_across) * LINE + SPACE;

        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, (width, height + legend_height)).into_drawing_area();
        page.fill(&WHITE)?;
        let (charts, legend) = page.split_vertically(height);
        let [all_xs, all_ys] = spans(&self.0.iter().map(|(_, chart)| chart).collect::<Vec<_>>());
        for ((title, chart), area) in self.0.iter().zip(charts.split_evenly((down, across))) {
            let [xs, ys] = spans(&[chart]);
            let axes =
                [if shared.x { all_xs.clone() } else { xs }, if shared.y { all_ys.clone() } else { ys }];
            chart.draw(&area.titled(title, font.clone())?, axes)?;
        }
        let text = TextStyle::from(font).pos(Pos::new(HPos::Left, VPos::Center));
        for (entry, (series, name)) in (0..).zip(names) {
            let x = ((width - entries_across * entry_width) / 2
                + entry % entries_across * entry_width
                + SPACE) as i32;
            let y = (entry / entries_across * LINE + LINE / 2) as i32;
            let (colour, dash) = style(series);
            let (ends, stroke) = ([(x, y), (x + SAMPLE as i32, y)], colour.stroke_width(2));
            legend.draw(&plotters::element::DashedPathElement::new(
                ends,
                dash.unwrap_or(SAMPLE as i32),
                GAP,
                stroke,
            ))?;
            legend.draw_text(name, &text, (x + (SAMPLE + SPACE) as i32, y))?;
        }
        page.present()?;
        drop((charts, legend, page));
        Ok(svg)
    }

    pub fn pdf(&self, shared: SharedAxes) -> Result<Vec<u8>> {
        let mut options = usvg::Options::default();
        options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
        options.fontdb_mut().set_sans_serif_family("DejaVu Sans");
        let tree = usvg::Tree::from_str(&self.svg(shared)?, &options)?;
        svg2pdf::to_pdf(&tree, Default::default(), Default::default())
            .map_err(|error| anyhow!("cannot make a PDF: {error}"))
    }
}
