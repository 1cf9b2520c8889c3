//! Figures 3 and 7 of the paper: the four rooms, as the decoder's metric sees them.

use super::Pictures;
use anyhow::{Result, ensure};
use burn::tensor::Tensor;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::envs::rooms::{self, Cell, SIZE};
use gelato_figures::plot::{Colour, Plot, around, blend};
use gelato_learn::geometry::{Balance, Curves, Immersion, Roadmap, Solver, metric};
use gelato_learn::model::Dynamics;
use gelato_logs::{Bounds, Standardiser};
use gelato_nn as nn;
use rayon::prelude::*;

/// The points along each side of the lattice that paths may use, and of the picture of volumes.
const LATTICE: usize = 80;
const PIXELS: usize = 200;
/// Edges to this many neighbours give a path on the lattice sixteen directions.
const NEIGHBOURS: usize = 20;
/// Distances are shown from here. It lies against a wall, where air distance misleads the most.
const SOURCE: Cell = (6, 13);
/// The curve joins these: the straight line between them cuts a block's corner.
const ENDS: [Cell; 2] = [(1, 11), (4, 14)];
/// The graph geodesic from [`SOURCE`] goes here, in the opposite room.
const FAR: Cell = (13, 1);
const YELLOW: Colour = Colour(255, 225, 0);
const RED: Colour = Colour(230, 40, 30);
const WHITE: Colour = Colour(255, 255, 255);
const PINK: Colour = Colour(255, 130, 255);

/// Each distance's rank correlation with walking distance, over all pairs of cells.
pub struct Atlas {
    pub geodesic: f64,
    pub latent: f64,
    pub ambient: f64,
    pub pairs: usize,
    pub pictures: Pictures,
}

fn lattice(Bounds { low, high }: &Bounds, side: usize) -> Matrix {
    let at = |col: usize, i: usize| low[col] + (high[col] - low[col]) * (i as f32 + 0.5) / side as f32;
    Matrix::from_rows(2, (0..side * side).map(|i| [at(0, i % side), at(1, i / side)]))
}

fn straight_distances(points: &Matrix) -> Vec<Vec<f32>> {
    points.iter().map(|a| points.iter().map(|b| (a[0] - b[0]).hypot(a[1] - b[1])).collect()).collect()
}

/// The model must have a latent state of two dimensions.
pub fn atlas(immersion: &Immersion, standardiser: &Standardiser, alpha_prox: f32) -> Result<Atlas> {
    let (cells, device) = (rooms::free_cells(), &immersion.device);
    let place = |cell| cells.iter().position(|&other| other == cell).expect("the cell is free");
    let positions = Matrix::from_rows(2, cells.iter().map(|&cell| rooms::position(cell)));
    let codes = nn::matrix(immersion.model.start(nn::tensor(&standardiser.apply(positions.clone()), device)));
    ensure!(
        codes.values().iter().all(|x| x.is_finite()),
        "the model maps a cell to a code that is not finite"
    );
    let (decoder, bounds) = (|z| immersion.decoder(z, Balance::skewed(alpha_prox)), around(&codes));

    // The lattice covers walls and rooms alike, so only the metric can tell them apart.
    let mut nodes = codes.clone();
    nodes.push(lattice(&bounds, LATTICE).values());
    let roadmap = Roadmap::new(nodes, NEIGHBOURS, &decoder, device);
    let geodesic: Vec<Vec<f32>> =
        (0..cells.len()).into_par_iter().map(|from| roadmap.distances(from)).collect();
    let walking: Vec<Vec<f32>> = cells.iter().map(|&cell| rooms::walking_distances(cell)).collect();
    let pairs = |table: &[Vec<f32>]| {
        table.iter().enumerate().flat_map(|(i, row)| row[..i].to_vec()).collect::<Vec<_>>()
    };
    let correlation = |table: &[Vec<f32>]| stats::rank_correlation(&pairs(table), &pairs(&walking));
    let latent = straight_distances(&codes);

    let grid = lattice(&bounds, PIXELS);
    let volumes = nn::map_rows(grid.rows(), 1, |shard| {
        nn::column(metric::volumes(&decoder, nn::tensor(&grid.select(shard), device)), device)
    });
    // Far from the data the decoder is nearly flat, which would use up the scale of colours.
    let floor = stats::quantile(volumes.values().iter().copied(), 0.3).expect("there are pixels").max(1e-3);
    let volumes = Matrix::new(volumes.map(|_, x| x.max(floor).log10()).values().to_vec(), PIXELS);
    let plane = |title| Plot {
        shading: Some((volumes.clone(), "log₁₀ √det G")),
        dots: codes.iter().map(|z| ([z[0], z[1]], YELLOW, 2)).collect(),
        ..Plot::new(title, bounds.clone())
    };
    let mut lines = converging(&decoder, nn::tensor(&codes.select(ENDS.map(place)), device));
    lines.extend(
        roadmap.path(place(SOURCE), place(FAR)).map(|path| (path, PINK, "graph geodesic".to_owned())),
    );
    let plots = [
        ("volume", plane("Latent codes over the volume measure")),
        ("geodesic", from_source("Geodesic distance from the red cell", &cells, &geodesic[place(SOURCE)])),
        ("latent", from_source("Latent distance from the red cell", &cells, &latent[place(SOURCE)])),
        ("curve", Plot { lines, ..plane("A curve converging to a geodesic") }),
    ];
    let pictures = plots.iter().map(|(name, plot)| Ok((format!("{name}.png"), plot.png()?)));
    Ok(Atlas {
        geodesic: correlation(&geodesic),
        latent: correlation(&latent),
        ambient: correlation(&straight_distances(&positions)),
        pairs: pairs(&walking).len(),
        pictures: Pictures(pictures.collect::<Result<_>>()?),
    })
}

/// The rooms, with each cell shaded by its distance as a share of the greatest.
fn from_source(title: &str, cells: &[Cell], distances: &[f32]) -> Plot {
    let (mut shades, most) =
        (vec![f32::NAN; SIZE * SIZE], distances[..cells.len()].iter().copied().fold(0.0, f32::max));
    cells.iter().zip(distances).for_each(|((x, y), distance)| shades[y * SIZE + x] = distance / most);
    Plot {
        shading: Some((Matrix::new(shades, SIZE), "share of the greatest")),
        dots: vec![([SOURCE.0 as f32, SOURCE.1 as f32], RED, 10)],
        ..Plot::new(title, Bounds { low: vec![-0.5; 2], high: vec![SIZE as f32 - 0.5; 2] })
    }
}

/// The straight line between two points, and what the solver makes of it step by step.
fn converging(decoder: &dyn Fn(Tensor<2>) -> Tensor<2>, ends: Tensor<2>) -> Vec<(Matrix, Colour, String)> {
    let (start, solver) = (
        Curves::through(ends),
        Solver { coefficients: 8, segments: 64, steps: 400, tolerance: 1e-4, ..Solver::default() },
    );
    let mut stages = vec![nn::matrix(start.points(solver.segments))];
    solver
        .solve_watching(decoder, &start, &mut |curve| stages.push(nn::matrix(curve.points(solver.segments))));
    let last = stages.len() - 1;
    let line = |step: usize| {
        let name = match step {
            0 => "straight line".to_owned(),
            _ if step == last => format!("after {last} steps"),
            _ => String::new(),
        };
        (stages[step].clone(), blend(WHITE, RED, (step as f32 / last as f32).sqrt()), name)
    };
    (0..=last).filter(|&step| step == 0 || step == last || step.is_power_of_two()).map(line).collect()
}
