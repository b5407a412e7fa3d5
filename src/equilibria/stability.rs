//! An equilibrium's eigenvalues and its kind.
//!
//! No fixed threshold can tell rounding from the slow rate of a stiff system. So the eigenvalues are found again with
//! errors put into the Jacobian, and a real or an imaginary part that those errors could make is zero.

use nalgebra::{Complex, DMatrix, DVector};

use super::field::{Field, JITTERED_COPIES};
use super::root;
use crate::continuation::Cycle;
use crate::mechanics::eigenvalues;

/// The QR iteration's error, as a share of the matrix's size.
const QR_ERROR: f64 = 1e-13;
/// If the eigenvalues span more than this, the small ones are taken from the inverse.
const STIFF: f64 = 1e4;
/// A part is zero within this many times the change that errors make.
const MARGIN: f64 = 8.0;
/// No equilibrium is said to be less certain than this.
const MAX_ERROR: f64 = 1e-4;
/// A continuum has other equilibria this far along the direction in which the equations do not change.
const ALONG_CONTINUUM: f64 = 1e-2;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Node,
    Focus,
    Saddle,
    Centre,
    /// An eigenvalue is zero.
    Degenerate,
    /// One of a curve or a surface of equilibria.
    Continuum,
    /// It lies where the equations or their slopes jump, so it has no eigenvalues.
    Switch,
}

pub struct Equilibrium {
    pub point: Cycle,
    /// About how far it may be from the true one.
    pub error: f64,
    /// In falling real part.
    pub eigenvalues: Vec<Complex<f64>>,
    pub kind: Kind,
}

impl Equilibrium {
    /// `None` if the eigenvalues cannot be found.
    pub fn new(field: &mut Field, point: Cycle) -> Option<Self> {
        let n = point.nodes.nrows();
        let local = field.at(&point)?;
        let scales = field.scales(&point, &local);
        let (slopes, values) = root::scaled_system(&local, &field.partition(&local)?.equations, &scales);
        let svd = slopes.columns(0, n).into_owned().try_svd(false, true, f64::EPSILON, 1000)?;
        let softest: DVector<f64> = svd.v_t?.row(n - 1).transpose();
        let residual = values.amax() + f64::EPSILON * point.nodes.amax().max(1.0);
        let error = (residual / svd.singular_values[n - 1]).min(MAX_ERROR);

        let mut eigenvalues = Vec::new();
        let mut kind = Kind::Switch;
        if !field.is_on_switch(&point) {
            eigenvalues = eigenvalues_at(field, &point, &(&softest * error))?;
            kind = kind_of(&eigenvalues);
        }
        if matches!(kind, Kind::Degenerate | Kind::Switch) && has_neighbour(field, &point, &softest) {
            kind = Kind::Continuum;
        }
        Some(Self { point, error, eigenvalues, kind })
    }

    pub fn is_isolated(&self) -> bool {
        matches!(self.kind, Kind::Node | Kind::Focus | Kind::Saddle | Kind::Centre)
    }

    /// `None` if the eigenvalues do not decide.
    pub fn is_stable(&self) -> Option<bool> {
        let grows = unstable_directions(&self.eigenvalues) > 0;
        (grows || self.is_isolated()).then_some(!grows)
    }
}

pub fn unstable_directions(eigenvalues: &[Complex<f64>]) -> usize {
    eigenvalues.iter().filter(|value| value.re > 0.0).count()
}

fn kind_of(eigenvalues: &[Complex<f64>]) -> Kind {
    let any = |test: fn(&Complex<f64>) -> bool| eigenvalues.iter().any(test);
    let grows = any(|value| value.re > 0.0);
    if any(|value| value.re == 0.0 && value.im == 0.0) {
        Kind::Degenerate
    } else if grows && any(|value| value.re < 0.0) {
        Kind::Saddle
    } else if !grows && any(|value| value.re == 0.0) {
        Kind::Centre
    } else if any(|value| value.im != 0.0) {
        Kind::Focus
    } else {
        Kind::Node
    }
}

fn shifted(point: &Cycle, shift: &DVector<f64>) -> Cycle {
    let nodes = DMatrix::from_fn(shift.len(), 1, |row, _| point.nodes[row] + shift[row]);
    Cycle { nodes, ..point.clone() }
}

fn has_neighbour(field: &mut Field, point: &Cycle, direction: &DVector<f64>) -> bool {
    [ALONG_CONTINUUM, -ALONG_CONTINUUM].into_iter().any(|distance| {
        let guess = shifted(point, &(direction * distance));
        root::solve(field, guess.clone())
            .is_some_and(|found| field.frame.space.is_same(&found, &guess, 0.1 * ALONG_CONTINUUM))
    })
}

/// In falling real part. The point may be wrong by `error`, in either direction.
pub fn eigenvalues_at(field: &mut Field, point: &Cycle, error: &DVector<f64>) -> Option<Vec<Complex<f64>>> {
    let local = field.at(point)?;
    let mut estimates = with_errors(&local.reduced(&field.partition(&local)?))?;
    for (copy, sign) in (0..JITTERED_COPIES).zip([1.0, -1.0]) {
        let nearby = field.jittered(&shifted(point, &(error * sign)), copy);
        let others = nearby.and_then(|nearby| with_errors(&nearby.reduced(&field.partition(&nearby)?)));
        let Some(others) = others else { continue };
        for Estimate { value, errors } in &mut estimates {
            let changes = others.iter().map(|other| other.value - *value);
            let change = changes.min_by(|a, b| modulus(a).total_cmp(&modulus(b)))?;
            // A pair that is about to meet may part in either direction.
            let is_double = value.im.abs() <= MARGIN * modulus(&change);
            let parts = if is_double { [modulus(&change); 2] } else { [change.re.abs(), change.im.abs()] };
            *errors = [0, 1].map(|k| errors[k].max(MARGIN * parts[k]));
        }
    }
    let cleared = |part: f64, error: f64| if part.abs() <= error { 0.0 } else { part };
    let value = |Estimate { value, errors }: &Estimate| {
        Complex::new(cleared(value.re, errors[0]), cleared(value.im, errors[1]))
    };
    let mut values: Vec<Complex<f64>> = estimates.iter().map(value).collect();
    values.sort_by(|a, b| {
        b.re.total_cmp(&a.re).then(b.im.abs().total_cmp(&a.im.abs())).then(b.im.total_cmp(&a.im))
    });
    Some(values)
}

struct Estimate {
    value: Complex<f64>,
    /// Of the real and of the imaginary part.
    errors: [f64; 2],
}

pub fn modulus(value: &Complex<f64>) -> f64 {
    value.re.hypot(value.im)
}

/// The eigenvalues, each with the error that the QR iteration may have left in it.
fn with_errors(matrix: &DMatrix<f64>) -> Option<Vec<Estimate>> {
    let by_modulus = |matrix: &DMatrix<f64>| {
        let unit = matrix.amax();
        if matrix.is_empty() || unit == 0.0 {
            return Some((vec![Complex::from(0.0); matrix.nrows()], 0.0));
        }
        matrix.iter().all(|entry| entry.is_finite()).then_some(())?;
        let (mut values, size) = eigenvalues(&(matrix / unit))?;
        values.sort_by(|a, b| modulus(a).total_cmp(&modulus(b)));
        Some((values.into_iter().map(|value| value * unit).collect::<Vec<_>>(), size * unit))
    };
    let (values, size) = by_modulus(matrix)?;
    let mut estimates: Vec<Estimate> =
        values.iter().map(|&value| Estimate { value, errors: [QR_ERROR * size; 2] }).collect();
    if values.first().is_some_and(|smallest| STIFF * modulus(smallest) < size)
        && let Some(inverse) = matrix.clone().full_piv_lu().try_inverse()
        && let Some((reciprocals, inverse_size)) = by_modulus(&inverse)
    {
        for (estimate, reciprocal) in estimates.iter_mut().zip(reciprocals.iter().rev()) {
            let value = reciprocal.conj() / modulus(reciprocal) / modulus(reciprocal);
            let error = QR_ERROR * inverse_size * modulus(&value) * modulus(&value);
            if error < estimate.errors[0].min(modulus(&value) / STIFF) {
                *estimate = Estimate { value, errors: [error; 2] };
            }
        }
    }
    Some(estimates)
}
