//! A series over time that stays small enough to draw, however long the run, and hides no spike.

/// Each bucket keeps its lowest and its highest point. When there are this many, neighbours merge.
const MOST_BUCKETS: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Moment {
    pub step: u64,
    pub images: u64,
}

type Point = (Moment, f32);

#[derive(Clone, Copy)]
struct Bucket {
    low: Point,
    high: Point,
    /// Whether the metric was absent for a while before this bucket.
    after_gap: bool,
}

impl Bucket {
    fn absorb(&mut self, other: Self) {
        self.low = if other.low.1 < self.low.1 { other.low } else { self.low };
        self.high = if other.high.1 >= self.high.1 { other.high } else { self.high };
        self.after_gap |= other.after_gap;
    }
}

#[derive(Clone, Default)]
pub struct Trace {
    buckets: Vec<Bucket>,
    /// A bucket holds two to this power of points.
    merges: u32,
    in_last_bucket: u64,
    /// The newest point, and its turn.
    newest: Option<(Point, u64)>,
}

impl Trace {
    /// `turn` counts the chances to add a point, so that a missed one leaves a gap. So does a value that is not finite.
    pub fn push(&mut self, turn: u64, moment: Moment, value: f32) {
        if !value.is_finite() {
            return;
        }
        let after_gap = self.newest.replace(((moment, value), turn)).is_some_and(|(_, last)| last + 1 != turn);
        let bucket = Bucket { low: (moment, value), high: (moment, value), after_gap };
        match self.buckets.last_mut() {
            Some(last) if !after_gap && self.in_last_bucket < 1 << self.merges => {
                last.absorb(bucket);
                self.in_last_bucket += 1;
            }
            _ => {
                if self.buckets.len() == MOST_BUCKETS {
                    self.halve();
                }
                self.buckets.push(bucket);
                self.in_last_bucket = 1;
            }
        }
    }

    fn halve(&mut self) {
        for index in 0..MOST_BUCKETS / 2 {
            let second = self.buckets[2 * index + 1];
            self.buckets[index] = self.buckets[2 * index];
            self.buckets[index].absorb(second);
        }
        self.buckets.truncate(MOST_BUCKETS / 2);
        self.merges = (self.merges + 1).min(62);
    }

    /// The unbroken stretches of the series, in order of time.
    pub fn stretches(&self) -> Vec<Vec<Point>> {
        let mut stretches: Vec<Vec<Point>> = Vec::new();
        for stretch in self.buckets.chunk_by(|_, next| !next.after_gap) {
            let in_order = |bucket: &Bucket| {
                if bucket.low.0.step <= bucket.high.0.step {
                    [bucket.low, bucket.high]
                } else {
                    [bucket.high, bucket.low]
                }
            };
            stretches.push(stretch.iter().flat_map(in_order).collect());
        }
        if let (Some(last), Some((newest, _))) = (stretches.last_mut(), self.newest) {
            last.push(newest);
        }
        stretches.iter_mut().for_each(Vec::dedup);
        stretches
    }
}
