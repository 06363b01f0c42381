//! Charts, drawn as inline SVG. The drawing holds only numbers: titles and names stay in the escaped HTML around it.

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::units;
use crate::stats::range;

const SIZE: (u32, u32) = (540, 230);

/// More points than this across a chart add bytes and no detail.
const MAX_POINTS: usize = 500;

/// Told apart with any kind of colour vision, on light and on dark.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0x2b, 0x7b, 0xd6),
    RGBColor(0xe6, 0x8a, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x69, 0xa7),
    RGBColor(0x7f, 0x8b, 0x9b),
    RGBColor(0x56, 0xb4, 0xe9),
];

#[derive(Debug, Clone)]
pub struct Chart {
    pub title: String,
    /// Of the vertical axis.
    pub unit: String,
    pub axis: Axis,
    pub plots: Vec<Plot>,
    /// Spans of the horizontal axis to shade.
    pub faults: Vec<(f64, f64)>,
}

/// The horizontal axis.
#[derive(Debug, Clone, Copy)]
pub enum Axis {
    Seconds {
        from: f64,
        to: f64,
    },
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
    Linear(&'static str),
}

#[derive(Debug, Clone)]
pub struct Plot {
    pub name: String,
    pub mark: Mark,
    /// A value that is not a number leaves a gap in a line.
    pub points: Vec<(f64, f64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Line,
    Dots,
}

impl Axis {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Seconds { .. } => "seconds into the run",
            Self::Nines => "percentile",
            Self::Linear(label) => label,
        }
    }

    fn tick(self, x: f64) -> String {
        match self {
            Self::Nines if (x - x.round()).abs() > 1e-6 => String::new(),
            Self::Nines => {
                format!(
                    "{:.*}",
                    (x.round() as usize).saturating_sub(2),
                    100.0 - 100.0 / 10f64.powf(x.round())
                )
            }
            _ => short(x),
        }
    }
}

impl Plot {
    /// Of more than `MAX_POINTS`, it keeps the highest of each chunk, so that no spike is lost.
    pub fn new(name: impl Into<String>, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = Vec::from_iter(points);
        let chunks = points.chunks(points.len().div_ceil(MAX_POINTS).max(1));
        let find_highest =
            |chunk: &[(f64, f64)]| chunk.iter().copied().max_by(|left, right| left.1.total_cmp(&right.1));
        Self {
            name: name.into(),
            mark,
            points: chunks.filter_map(find_highest).collect(),
        }
    }

    fn known(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points
            .iter()
            .copied()
            .filter(|(x, y)| x.is_finite() && y.is_finite())
    }
}

type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Chart {
    pub fn new(title: impl Into<String>, unit: impl Into<String>, axis: Axis, plots: Vec<Plot>) -> Self {
        Self {
            title: title.into(),
            unit: unit.into(),
            axis,
            plots,
            faults: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.drawn().next().is_none()
    }

    /// The plots that have something to show, with their colours.
    pub(super) fn drawn(&self) -> impl DoubleEndedIterator<Item = (&Plot, RGBColor)> {
        self.plots
            .iter()
            .enumerate()
            .map(|(index, plot)| (plot, COLOURS[index % COLOURS.len()]))
            .filter(|(plot, _)| plot.known().next().is_some())
    }

    pub(super) fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string cannot fail");
        svg
    }

    fn draw(&self, svg: &mut String) -> Drawn {
        let points = || self.plots.iter().flat_map(Plot::known);
        let top = |highest: Option<(f64, f64)>| {
            highest
                .map(|(_, high)| high * 1.06)
                .filter(|top| *top > 0.0)
                .unwrap_or(1.0)
        };
        let across = match self.axis {
            Axis::Seconds { from, to } => from..to.max(from + 1e-3),
            _ => 0.0..top(range(points().map(|(x, _)| x))),
        };
        let height = top(range(points().map(|(_, y)| y)));
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder
            .margin_top(10)
            .margin_right(16)
            .x_label_area_size(24)
            .y_label_area_size(52);
        let mut canvas = builder.build_cartesian_2d(across, 0.0..height)?;
        self.draw_grid(&mut canvas)?;
        // An instant fault still gets a visible stripe.
        let thinnest = (canvas.x_range().end - canvas.x_range().start) / 200.0;
        let shade = RGBColor(220, 60, 50).mix(0.16).filled();
        canvas.draw_series(
            self.faults
                .iter()
                .map(|&(from, to)| Rectangle::new([(from, 0.0), (to.max(from + thinnest), height)], shade)),
        )?;
        // Backwards, so that the first plot lies on top.
        self.drawn()
            .rev()
            .try_for_each(|(plot, colour)| draw_plot(&mut canvas, plot, colour))?;
        area.present()
    }

    fn draw_grid(&self, canvas: &mut Canvas) -> Drawn {
        let grey = RGBColor(128, 138, 152);
        canvas
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(grey.mix(0.22))
            .axis_style(grey.mix(0.5))
            .x_labels(8)
            .y_labels(6)
            .x_label_formatter(&|x| self.axis.tick(*x))
            .y_label_formatter(&|y| short(*y))
            .draw()
    }
}

fn draw_plot(canvas: &mut Canvas, plot: &Plot, colour: RGBColor) -> Drawn {
    let across = canvas.x_range();
    let points = &plot.points;
    let radius = if points.len() > 40 { 2 } else { 4 };
    for stretch in points.split(|(x, y)| !y.is_finite() || !(across.start..=across.end).contains(x)) {
        if plot.mark == Mark::Dots || stretch.len() == 1 {
            canvas.draw_series(
                stretch
                    .iter()
                    .map(|&point| Circle::new(point, radius, colour.mix(0.7).filled())),
            )?;
        } else {
            canvas.draw_series(LineSeries::new(stretch.iter().copied(), colour.stroke_width(2)))?;
        }
    }
    Ok(())
}

/// `20k`, `1.5M`.
fn short(value: f64) -> String {
    match value {
        1e9.. => format!("{}G", units::number(value / 1e9)),
        1e6.. => format!("{}M", units::number(value / 1e6)),
        1e4.. => format!("{}k", units::number(value / 1e3)),
        _ => units::number(value),
    }
}
