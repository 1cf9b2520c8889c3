//! A square picture of a plane: shaded cells, with lines and dots on top.

use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_logs::Bounds;
use plotters::prelude::*;
use plotters::style::register_font;

pub use plotters::style::RGBColor as Colour;

const SIZE: (u32, u32) = (640, 560);
pub const FONT: &str = "sans-serif";
const UNSHADED: Colour = Colour(215, 215, 215);

pub struct Plot {
    pub title: String,
    pub bounds: Bounds,
    /// Cells that fill the bounds, the bottom row first, and what they measure. NaN is left grey.
    pub shading: Option<(Matrix, &'static str)>,
    /// Each with its name in the legend, if it has one.
    pub lines: Vec<(Matrix, Colour, String)>,
    pub dots: Vec<([f32; 2], Colour, u32)>,
    /// More entries for the legend.
    pub keys: Vec<(Colour, String)>,
}

/// The colour at `share` of the way from one to another.
pub fn blend(from: Colour, to: Colour, share: f32) -> Colour {
    let mix = |a: u8, b: u8| (f32::from(a) + share.clamp(0.0, 1.0) * (f32::from(b) - f32::from(a))) as u8;
    Colour(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

/// The bounds of some points, with a margin.
pub fn around(points: &Matrix) -> Bounds {
    let Bounds { low, high } = Bounds::of(points);
    let margin = |col: usize| 0.08 * (high[col] - low[col]).max(1e-3);
    Bounds {
        low: (0..2).map(|col| low[col] - margin(col)).collect(),
        high: (0..2).map(|col| high[col] + margin(col)).collect(),
    }
}

/// A PNG file of red, green and blue bytes.
pub fn png(pixels: &[u8], (width, height): (u32, u32)) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(file)
}

/// The font is built in, so that pictures are the same on every machine.
pub fn load_font() -> Result<()> {
    register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow::anyhow!("the font is damaged"))
}

type Area<'a> = DrawingArea<BitMapBackend<'a>, plotters::coord::Shift>;

impl Plot {
    pub fn new(title: impl Into<String>, bounds: Bounds) -> Self {
        Self {
            title: title.into(),
            bounds,
            shading: None,
            lines: Vec::new(),
            dots: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        load_font()?;
        let mut pixels = vec![255; 3 * (SIZE.0 * SIZE.1) as usize];
        let page = BitMapBackend::with_buffer(&mut pixels, SIZE)
            .into_drawing_area()
            .titled(&self.title, (FONT, 22))?;
        let (main, side) = page.split_horizontally(if self.shading.is_some() { SIZE.1 - 20 } else { SIZE.0 });
        self.draw(&main, &side)?;
        drop((page, main, side));
        png(&pixels, SIZE)
    }

    fn draw(&self, main: &Area, side: &Area) -> Result<()> {
        let Bounds { low, high } = &self.bounds;
        let mut chart =
            ChartBuilder::on(main).margin(10).build_cartesian_2d(low[0]..high[0], low[1]..high[1])?;
        if let Some((cells, label)) = &self.shading {
            let known = || cells.values().iter().copied().filter(|x| x.is_finite());
            let least = known().reduce(f32::min).unwrap_or(0.0);
            let most = known().fold(least + 1e-3, f32::max);
            let shade = |x: f32| {
                if x.is_finite() { ViridisRGB::get_color_normalized(x, least, most) } else { UNSHADED }
                    .filled()
            };
            let corner = |col: usize, row: usize| {
                (
                    low[0] + (high[0] - low[0]) * col as f32 / cells.cols() as f32,
                    low[1] + (high[1] - low[1]) * row as f32 / cells.rows() as f32,
                )
            };
            chart.draw_series(cells.values().iter().enumerate().map(|(i, &x)| {
                let (col, row) = (i % cells.cols(), i / cells.cols());
                Rectangle::new([corner(col, row), corner(col + 1, row + 1)], shade(x))
            }))?;
            let mut bar = ChartBuilder::on(side)
                .margin(10)
                .margin_left(0)
                .right_y_label_area_size(66)
                .build_cartesian_2d(0.0..1.0, least..most)?;
            bar.configure_mesh().disable_mesh().y_labels(6).y_desc(*label).label_style((FONT, 16)).draw()?;
            let level = |i: u8| least + (most - least) * f32::from(i) / 100.0;
            bar.draw_series(
                (0..100).map(|i| Rectangle::new([(0.0, level(i)), (1.0, level(i + 1))], shade(level(i)))),
            )?;
        }
        for (points, colour, _) in &self.lines {
            chart.draw_series(LineSeries::new(
                points.iter().map(|at| (at[0], at[1])),
                colour.stroke_width(2),
            ))?;
        }
        chart.draw_series(
            self.dots.iter().map(|&([x, y], colour, radius)| Circle::new((x, y), radius, colour.filled())),
        )?;

        let named = self
            .lines
            .iter()
            .filter(|line| !line.2.is_empty())
            .map(|(_, colour, name)| (*colour, name.clone()));
        let keys: Vec<_> = named.chain(self.keys.clone()).collect();
        for (colour, name) in keys.clone() {
            let swatch = move |(x, y)| Rectangle::new([(x, y - 5), (x + 16, y + 5)], colour.filled());
            chart.draw_series(std::iter::empty::<Circle<_, u32>>())?.label(name).legend(swatch);
        }
        if !keys.is_empty() {
            let mut legend = chart.configure_series_labels();
            legend
                .position(SeriesLabelPosition::UpperRight)
                .background_style(WHITE.mix(0.85))
                .label_font((FONT, 16))
                .draw()?;
        }
        Ok(())
    }
}
