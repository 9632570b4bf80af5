from bd.tracker.base import TrackerBase


class Delivery(TrackerBase):
    pass
