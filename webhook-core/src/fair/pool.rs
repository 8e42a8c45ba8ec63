//! The one rule by which lanes share anything: slots for calls, or bytes.

/// Something that lanes share, with a reserve that keeps busy lanes from taking all of it.
///
/// Any lane may take what is free beyond the reserve. A lane that is [moving](Holder::is_moving) may
/// go on down to the floor, and only a lane that holds nothing may go below that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pool {
    /// How much nobody holds.
    pub free: usize,
    /// How much is kept from lanes that may be hanging.
    pub reserve: usize,
    /// The part of the reserve that is kept for lanes that hold nothing.
    pub floor: usize,
}

/// One lane's place in a [`Pool`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Holder {
    /// How much it holds.
    pub held: usize,
    /// Whether its work has lately been finishing, so that it will soon give back what it takes.
    pub is_moving: bool,
    /// Whether no other lane has lately been at work.
    pub is_alone: bool,
}

impl Pool {
    /// A pool of this size that keeps a quarter in reserve, and half of that as its floor.
    pub fn new(size: usize, used: usize) -> Self {
        // A pool of one has nothing to spare.
        Self::keeping(size.saturating_sub(used), size.div_ceil(4).min(size.saturating_sub(1)))
    }

    pub(super) fn keeping(free: usize, reserve: usize) -> Self {
        Self { free, reserve, floor: reserve.div_ceil(2) }
    }

    /// How much more a lane may take that already has something running.
    pub fn room_for(&self, lane: Holder) -> usize {
        let above_floor = self.free.saturating_sub(self.floor);
        let earned = match lane {
            Holder { is_moving: false, .. } => 0,
            Holder { is_alone: true, .. } => above_floor,
            // It stops once it holds as much as it leaves. So a large lane gets none of the reserve,
            // and a small one cannot shut out the next.
            Holder { held, .. } => above_floor.saturating_sub(held).div_ceil(2),
        };
        self.free.saturating_sub(self.reserve).max(earned)
    }
}
