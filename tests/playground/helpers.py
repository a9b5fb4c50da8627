from lm3l.playground.lessons import LESSONS


def work_out(points, scene):
    return LESSONS[scene.lesson].work_out(points, scene)
