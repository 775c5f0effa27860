//! Draws the results as an SVG of dots on a logarithmic axis.

use std::fmt::Write;

use rigup_kernels::DType;

const LEFT: f64 = 110.0;
const WIDTH: f64 = 520.0;
const ROW: usize = 26;

/// Each dot is an operation, its type, and PyTorch's time over ours.
#[derive(Default)]
pub(crate) struct Chart(Vec<(&'static str, DType, f64)>);

impl Chart {
    pub(crate) fn add(&mut self, operation: &'static str, dtype: DType, ratio: f64) {
        self.0.push((operation, dtype, ratio));
    }

    /// `device` is `cpu` or `gpu`.
    pub(crate) fn save(&self, device: &str) {
        let Some(lowest) = self.0.iter().map(|dot| dot.2).min_by(f64::total_cmp) else { return };
        let file = crate::peers::scratch(&format!("speed-{device}.svg"));
        std::fs::write(&file, self.draw(&device.to_uppercase())).unwrap();
        println!("\nPyTorch's time is at least {lowest:.3} of ours. See {}", file.display());
    }

    fn draw(&self, device: &str) -> String {
        let mut operations = Vec::new();
        for &(operation, ..) in &self.0 {
            if !operations.contains(&operation) {
                operations.push(operation);
            }
        }
        let doublings = self.0.iter().map(|dot| dot.2.log2().ceil()).fold(1.0, f64::max);
        let x = |ratio: f64| (LEFT + WIDTH * (ratio.log2() + 1.0) / (doublings + 1.0)).round();
        let bottom = 40 + ROW * operations.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='660' height='{}' font-family='sans-serif' font-size='13'>\n\
             <rect width='100%' height='100%' fill='white'/>\n\
             <text x='{LEFT}' y='22'>PyTorch's time over ours on the {device}, a dot for each shape: \
             <tspan fill='#1b63b0'>f32</tspan>, <tspan fill='#c2570c'>bf16</tspan></text>\n",
            bottom + 28
        );
        for ratio in (-1..=doublings as i32).map(|power| 2f64.powi(power)) {
            let (x, y, colour) =
                (x(ratio), bottom + 18, if ratio == 1.0 { "#000" } else { "#ddd" });
            let _ = writeln!(svg, "<path d='M{x} 36V{bottom}' stroke='{colour}'/>");
            let _ = writeln!(svg, "<text x='{x}' y='{y}' text-anchor='middle'>{ratio}×</text>");
        }
        for (index, operation) in operations.into_iter().enumerate() {
            let y = 52 + ROW * index;
            let _ = writeln!(svg, "<text x='12' y='{}'>{operation}</text>", y + 4);
            for &(_, dtype, ratio) in self.0.iter().filter(|dot| dot.0 == operation) {
                let (y, colour) =
                    if dtype == DType::F32 { (y - 4, "#1b63b0") } else { (y + 4, "#c2570c") };
                let _ =
                    writeln!(svg, "<circle cx='{}' cy='{y}' r='3.5' fill='{colour}'/>", x(ratio));
            }
        }
        svg + "</svg>\n"
    }
}
