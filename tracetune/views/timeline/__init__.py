"""The timeline: a row for each location, with time running from left to right.

`lanes` decides where the rows lie, `scene` gathers what they show, and `picture` paints that into an image. `canvas`
puts the image on screen, together with the `ruler`, the `labels` and the `marks`. `pointer` and `hover` handle the
mouse, and `pane` holds the canvas between the `overview` and the `legend`.
"""
