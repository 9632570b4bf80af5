from bd.tracker.base import TrackerBase


class Links(TrackerBase):
    pass
