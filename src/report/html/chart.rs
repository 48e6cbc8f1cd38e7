//! Line charts as inline SVG. Their colours come from the style sheet.

use super::markup::{Html, html};
use super::scale::Scale;

const WIDTH: f64 = 540.0;
const HEIGHT: f64 = 250.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = HEIGHT - 26.0;
/// Lines with more points than this get no dots, and so no tooltips.
const DOTS_MAX: usize = 70;
const COLOURS: usize = 6;

pub struct Chart<'a> {
    pub title: &'a str,
    pub note: &'a str,
    pub x: Scale,
    pub y: Scale,
    pub lines: Vec<Line>,
    pub bands: Vec<Band>,
    /// Labelled points, as x, y and text.
    pub marks: Vec<(f64, f64, &'static str)>,
}

pub struct Line {
    pub name: String,
    /// The line breaks where y is unknown.
    pub points: Vec<(f64, Option<f64>)>,
}

/// A shaded span of the x axis.
#[derive(Clone)]
pub struct Band {
    /// Also its class in the style sheet.
    pub name: &'static str,
    pub from: f64,
    pub to: f64,
}

impl Line {
    pub fn new(name: impl ToString, points: impl Iterator<Item = (f64, Option<f64>)>) -> Self {
        Self { name: name.to_string(), points: points.collect() }
    }

    fn known(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().filter_map(|&(x, y)| Some((x, y?)))
    }
}

pub fn heights(lines: &[Line]) -> impl Iterator<Item = f64> {
    lines.iter().flat_map(Line::known).map(|(_, y)| y)
}

impl<'a> Chart<'a> {
    pub fn new(title: &'a str, note: &'a str, x: Scale, y: Scale, mut lines: Vec<Line>) -> Self {
        lines.retain(|line| line.known().next().is_some());
        Self { title, note, x, y, lines, bands: Vec::new(), marks: Vec::new() }
    }

    /// A chart without points is left out.
    pub fn write(&self, out: &mut Html) {
        if self.lines.is_empty() {
            return;
        }
        html!(out, "<figure><h3>{}</h3><p class='note'>{}</p>", self.title, self.note);
        html!(
            out,
            "<svg viewBox='0 0 {} {}' role='img' aria-label='{}'>",
            WIDTH,
            HEIGHT,
            self.title
        );
        self.write_bands(out);
        self.write_axes(out);
        for (index, line) in self.lines.iter().enumerate() {
            html!(out, "<g class='c{}'>", index % COLOURS);
            self.write_line(out, line);
            html!(out, "</g>");
        }
        for &(x, y, text) in &self.marks {
            let (x, y) = (self.left(x), self.top(y));
            html!(out, "<circle class='mark' cx='{:.1}' cy='{:.1}' r='7'/>", x, y);
            let below = if y > BOTTOM - 30.0 { -12.0 } else { 21.0 };
            html!(
                out,
                "<text class='mid strong' x='{:.1}' y='{:.1}'>{}</text>",
                x,
                y + below,
                text
            );
        }
        html!(out, "</svg><p class='legend'>");
        for (index, line) in self.lines.iter().enumerate().filter(|_| self.lines.len() > 1) {
            html!(out, "<span><i class='c{}'></i>{}</span>", index % COLOURS, line.name);
        }
        html!(out, "</p></figure>\n");
    }

    fn left(&self, x: f64) -> f64 {
        LEFT + self.x.place(x) * (RIGHT - LEFT)
    }

    fn top(&self, y: f64) -> f64 {
        BOTTOM - self.y.place(y) * (BOTTOM - TOP)
    }

    fn write_bands(&self, out: &mut Html) {
        for &Band { name, from, to } in &self.bands {
            let (x, width) = (self.left(from), (self.left(to) - self.left(from)).max(1.0));
            html!(out, "<rect class='{}' x='{:.1}' y='{}' ", name, x, TOP);
            html!(
                out,
                "width='{:.1}' height='{}'><title>{}</title></rect>",
                width,
                BOTTOM - TOP,
                name
            );
            if width > 56.0 {
                html!(out, "<text x='{:.1}' y='{}'>{}</text>", x, TOP - 6.0, name);
            }
        }
    }

    fn write_axes(&self, out: &mut Html) {
        for (place, label) in self.y.ticks(0.07) {
            let y = BOTTOM - place * (BOTTOM - TOP);
            html!(out, "<path class='grid' d='M{} {:.1}H{}'/>", LEFT, y, RIGHT);
            html!(out, "<text class='end' x='{}' y='{:.1}'>{}</text>", LEFT - 7.0, y + 4.0, label);
        }
        for (place, label) in self.x.ticks(0.08) {
            let x = LEFT + place * (RIGHT - LEFT);
            html!(out, "<path class='axis' d='M{:.1} {}v4'/>", x, BOTTOM);
            html!(out, "<text class='mid' x='{:.1}' y='{}'>{}</text>", x, BOTTOM + 18.0, label);
        }
        html!(out, "<path class='axis' d='M{} {}H{}'/>", LEFT, BOTTOM, RIGHT);
    }

    fn write_line(&self, out: &mut Html, line: &Line) {
        html!(out, "<path class='line' d='");
        for span in line.points.split(|(_, y)| y.is_none()) {
            let drawn: Vec<_> =
                span.iter().filter_map(|&(x, y)| Some((self.left(x), self.top(y?)))).collect();
            for (index, (x, y)) in thinned(&drawn).enumerate() {
                html!(out, "{}{:.1} {:.1}", if index == 0 { 'M' } else { 'L' }, x, y);
            }
            // With round caps, this shows a span of one point.
            out.trusted(if drawn.len() == 1 { "h0" } else { "" });
        }
        html!(out, "'/>");
        for (x, y) in line.known().filter(|_| line.points.len() <= DOTS_MAX) {
            html!(out, "<circle cx='{:.1}' cy='{:.1}' r='2.5'>", self.left(x), self.top(y));
            let (x, y) = ((self.x.label)(x), (self.y.label)(y));
            html!(out, "<title>{} at {}: {}</title></circle>", line.name, x, y);
        }
    }
}

/// Keeps the highest and lowest point of each pixel column, so a day's run is a small page that
/// still shows every spike.
fn thinned(points: &[(f64, f64)]) -> impl Iterator<Item = (f64, f64)> {
    points.chunk_by(|a, b| a.0.floor() == b.0.floor()).flat_map(|column| {
        let by_height = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
        let (top, bottom) = (column.iter().min_by(by_height), column.iter().max_by(by_height));
        top.into_iter().chain(bottom.filter(|_| column.len() > 1)).copied()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_spike() {
        let height = |n| if n == 4321 { 99.0 } else { 5.0 };
        let points: Vec<_> = (0..10_000).map(|n| (f64::from(n) / 100.0, height(n))).collect();
        let kept: Vec<_> = thinned(&points).collect();
        assert_eq!(kept.len(), 200);
        assert!(kept.contains(&(43.21, 99.0)));
    }
}
