"""`tilewright op check`, which tests an operator on many shapes, dtypes and values.

A *dtype row* is one combination of dtypes that the operator's definition allows, with a dtype for
each input and output. A *case* is a dtype row together with shapes, attributes and a kind of
values. Running a case gives a *verdict*.
"""
